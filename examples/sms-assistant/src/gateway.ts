// The Worker that Twilio calls for each incoming text. It appends the text, or if inorder is down, queues it.
import { type Binding, Inorder, InorderError } from 'inorder';
import { isSignedByTwilio } from './signature.ts';
import type { Text } from './text.ts';

/** A text, with the id that Twilio gave it. */
interface Incoming {
  sid: string;
  text: Text;
}

interface Env {
  INORDER: Binding;
  INORDER_TOKEN: string;
  /** Holds texts while inorder is down, since Twilio does not keep trying. */
  UNSTORED: { send(incoming: Incoming): Promise<unknown> };
  TWILIO_AUTH_TOKEN?: string;
  /** The URL that Twilio was given, where a tunnel or a proxy changes it on the way. */
  WEBHOOK_URL?: string;
}

/** Far above a text of 1,600 characters with ten attachments. */
const MAX_FORM_BYTES = 64_000;
/** Twilio waits 15 s for an answer. This leaves time to queue the text after the last try. */
const APPEND_FOR_MS = 10_000;
/** With the queue's 100 retries, a text waits for inorder for some 14 hours. */
const MAX_RETRY_SECONDS = 600;

interface QueueMessage {
  body: Incoming;
  attempts: number;
  ack(): void;
  retry(options: { delaySeconds: number }): void;
}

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

    const incoming = { sid, text: { from, to, text: form.get('Body') ?? '', media: mediaOf(form) } };
    const outcome = await append(env, incoming);
    if (outcome === 'refused') return new Response('The text could not be stored.', { status: 500 });
    if (outcome === 'down') await env.UNSTORED.send(incoming);
    // Empty TwiML: the assistant sends the reply when it has one.
    return new Response('<Response/>', { headers: { 'content-type': 'text/xml' } });
  },

  async queue({ messages }: { messages: readonly QueueMessage[] }, env: Env): Promise<void> {
    let isStoring = true;
    for (const message of messages) {
      // After one failure the rest wait too, so that they do not overtake it.
      isStoring &&= (await append(env, message.body)) === 'stored';
      if (isStoring) message.ack();
      else message.retry({ delaySeconds: Math.min(message.attempts ** 2, MAX_RETRY_SECONDS) });
    }
  },
};

async function append(env: Env, { sid, text }: Incoming): Promise<'stored' | 'down' | 'refused'> {
  const inorder = new Inorder<Text>({ binding: env.INORDER, token: env.INORDER_TOKEN, retries: 10, timeoutMs: 4000 });
  const signal = AbortSignal.timeout(APPEND_FOR_MS);
  try {
    // However often Twilio or the queue delivers this text, its key has it stored once.
    await inorder.append({ conversationId: `${text.to}:${text.from}`, idempotencyKey: sid, body: text }, { signal });
    return 'stored';
  } catch (error) {
    console.error(`${sid} was not appended: ${error}`);
    return signal.aborted || (error instanceof InorderError && error.transient) ? 'down' : 'refused';
  }
}

function mediaOf(form: URLSearchParams): Text['media'] {
  const media: Text['media'] = [];
  for (let n = 0; form.has(`MediaUrl${n}`); n++) {
    media.push({ url: form.get(`MediaUrl${n}`) ?? '', contentType: form.get(`MediaContentType${n}`) ?? '' });
  }
  return media;
}
