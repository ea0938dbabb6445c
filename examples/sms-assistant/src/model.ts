// Answers a burst of texts, with any endpoint that speaks OpenAI's chat completions.
import { type Turn, TurnFailure, type TurnMessage } from 'inorder';
import type { Text } from './text.ts';

export interface Model {
  baseUrl: string;
  name: string;
  apiKey: string | undefined;
}

const INSTRUCTIONS = 'You answer by SMS. Reply to everything in the last message at once, in a few plain sentences.';
const TIMEOUT_MS = 60_000;
/** Any other 4xx is about the request, the key or the model's name, so asking again cannot help. */
const WORTH_RETRYING = [408, 409, 429];

export function echo(turn: Turn<Text, string>): string {
  return `No model is set, so this is an echo:\n${prompt(turn.messages)}`;
}

export async function ask(model: Model, turn: Turn<Text, string>, signal: AbortSignal): Promise<string> {
  const history = turn.history.flatMap(({ messages, reply }) => [
    { role: 'user', content: prompt(messages) },
    ...(reply ? [{ role: 'assistant', content: reply }] : []),
  ]);
  const response = await fetch(`${model.baseUrl.replace(/\/$/, '')}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(model.apiKey && { authorization: `Bearer ${model.apiKey}` }) },
    body: JSON.stringify({
      model: model.name,
      messages: [
        { role: 'system', content: INSTRUCTIONS },
        ...history,
        { role: 'user', content: prompt(turn.messages) },
      ],
    }),
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  if (!response.ok) {
    await response.body?.cancel();
    const retryAfterMs = Number(response.headers.get('retry-after')) * 1000 || undefined;
    const permanent = response.status < 500 && !WORTH_RETRYING.includes(response.status);
    throw new TurnFailure(`The model answered HTTP ${response.status}.`, { retryAfterMs, permanent });
  }
  const content: unknown = (await response.json()).choices?.[0]?.message?.content;
  if (typeof content !== 'string' || !content.trim()) throw new Error('The model answered with no text.');
  return content.trim();
}

function prompt(burst: TurnMessage<Text>[]): string {
  return burst
    .flatMap(({ body }) => [body.text, ...body.media.map(({ url, contentType }) => `[${contentType} at ${url}]`)])
    .filter(Boolean)
    .join('\n');
}
