import type { VNode } from 'preact';

/** A message from the server, which puts the names of fields and settings in backticks. */
export function Sentence({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`]+)`/).map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part))}</>;
}
