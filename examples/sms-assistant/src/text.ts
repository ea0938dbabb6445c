/** An incoming text, as the gateway appends it and the assistant reads it. */
export interface Text {
  from: string;
  to: string;
  text: string;
  media: { url: string; contentType: string }[];
}
