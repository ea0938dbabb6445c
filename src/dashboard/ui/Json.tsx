import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { type JsonText, layOut } from '../api/json.ts';
import { count } from '../format.ts';

const ONE_LINE = 100;
const PREVIEW_CHARS = 600;
const PREVIEW_LINES = 8;

/** Text of any length, cut to a few lines until the reader asks for the rest. */
export function Clipped({ text, class: className }: { text: string; class: string }): VNode {
  const [whole, setWhole] = useState(false);
  const preview = text.slice(0, PREVIEW_CHARS).split('\n', PREVIEW_LINES).join('\n');
  const clipped = preview.length < text.length;
  return (
    <div class={`clipped ${className}`}>
      <div>{clipped && !whole ? `${preview}…` : text}</div>
      {clipped && (
        <button type="button" class="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? 'Show less' : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </div>
  );
}

/** A string reads as prose; anything else as JSON, spelled as it was sent. */
export function Json({ json }: { json: JsonText }): VNode {
  const isProse = json.startsWith('"') && json !== '""';
  const text = useMemo(() => (isProse ? JSON.parse(json) : layOut(json, ONE_LINE)), [json, isProse]);
  return <Clipped text={text} class={isProse ? 'prose' : 'json'} />;
}
