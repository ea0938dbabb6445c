// The pull worker: it answers four people at a time, and each of them in order.
import { Inorder } from 'inorder';
import { ask, echo, type Model } from './model.ts';
import type { Text } from './text.ts';
import { type Account, fitText, sendText } from './twilio.ts';

const { env } = process;

function required(name: string): string {
  const value = env[name];
  if (value) return value;
  console.error(`Set ${name}. README.md lists the settings.`);
  process.exit(1);
}

const inorder = new Inorder<Text, string>({ url: required('INORDER_URL'), token: required('INORDER_TOKEN') });
const twilio: Account = {
  baseUrl: env.TWILIO_BASE_URL || 'https://api.twilio.com',
  sid: required('TWILIO_ACCOUNT_SID'),
  authToken: required('TWILIO_AUTH_TOKEN'),
};
const model: Model | null = env.MODEL
  ? { name: env.MODEL, baseUrl: required('MODEL_BASE_URL'), apiKey: env.MODEL_API_KEY }
  : null;

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    console.log('Finishing the turns in hand.');
    stop.abort();
  });
}

console.log(model ? `Answering with ${model.name}.` : 'MODEL is not set, so texts are echoed.');
await inorder.work({
  slots: 4,
  worker: 'sms-assistant',
  signal: stop.signal,
  // With ON_NEW_MESSAGE=restart, another text aborts `signal`, and a new turn holds both.
  handle: async (turn, { signal }) => fitText(model ? await ask(model, turn, signal) : echo(turn)),
  // Runs only once the reply is committed, so of two racing attempts only one texts.
  async send(reply, turn, { signal }) {
    const incoming = turn.messages[0]?.body;
    if (incoming) await sendText(twilio, { From: incoming.to, To: incoming.from, Body: reply }, signal);
  },
});
