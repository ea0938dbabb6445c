// The Worker that Twilio calls for each incoming text. It appends the text and answers at once.
import { type Binding, Inorder, InorderError } from 'inorder';
import { isSignedByTwilio } from './signature.ts';
import type { Text } from './text.ts';

interface Env {
  INORDER: Binding;
  INORDER_TOKEN: string;
  TWILIO_AUTH_TOKEN?: string;
  /** The URL that Twilio was given, where a tunnel or a proxy changes it on the way. */
  WEBHOOK_URL?: string;
}

/** Far above a text of 1,600 characters with ten attachments. */
const MAX_FORM_BYTES = 64_000;
/** Three tries of this fit the 15 s that Twilio waits. */
const APPEND_TIMEOUT_MS = 4000;

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    if (request.method !== 'POST') return new Response('POST only.', { status: 405, headers: { allow: 'POST' } });
    if (!env.TWILIO_AUTH_TOKEN) return new Response('Set the TWILIO_AUTH_TOKEN secret.', { status: 503 });
    const size = request.headers.get('content-length');
    if (size === null) return new Response('Content-Length is missing.', { status: 411 });
    if (Number(size) > MAX_FORM_BYTES) return new Response('The form is too large.', { status: 413 });

    const form = new URLSearchParams(await request.text());
    const signature = request.headers.get('x-twilio-signature') ?? '';
    if (!(await isSignedByTwilio(env.TWILIO_AUTH_TOKEN, signature, env.WEBHOOK_URL || request.url, form))) {
      return new Response('The signature does not match.', { status: 403 });
    }
    const [sid, from, to] = [form.get('MessageSid'), form.get('From'), form.get('To')];
    if (!sid || !from || !to) return new Response('MessageSid, From or To is missing.', { status: 400 });

    const inorder = new Inorder<Text>({
      binding: env.INORDER,
      token: env.INORDER_TOKEN,
      retries: 2,
      timeoutMs: APPEND_TIMEOUT_MS,
    });
    try {
      await inorder.append({
        conversationId: `${to}:${from}`,
        // However often Twilio delivers this text, it is stored once.
        idempotencyKey: sid,
        body: { from, to, text: form.get('Body') ?? '', media: mediaOf(form) },
      });
    } catch (error) {
      if (!(error instanceof InorderError)) throw error;
      console.error(`${sid} was not appended: ${error.message}`);
      return new Response('The text could not be stored.', { status: error.transient ? 503 : 500 });
    }
    // Empty TwiML: the assistant sends the reply when it has one.
    return new Response('<Response/>', { headers: { 'content-type': 'text/xml' } });
  },
};

function mediaOf(form: URLSearchParams): Text['media'] {
  const media: Text['media'] = [];
  for (let n = 0; form.has(`MediaUrl${n}`); n++) {
    media.push({ url: form.get(`MediaUrl${n}`) ?? '', contentType: form.get(`MediaContentType${n}`) ?? '' });
  }
  return media;
}
