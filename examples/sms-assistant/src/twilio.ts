// Sends a text through Twilio's Messages API.
import { TurnFailure } from 'inorder';

export interface Account {
  baseUrl: string;
  sid: string;
  authToken: string;
}

const MAX_TEXT_LENGTH = 1600;
const TIMEOUT_MS = 30_000;

/** Cuts a reply to the longest text that Twilio takes, without halving an emoji. */
export function fitText(text: string): string {
  if (text.length <= MAX_TEXT_LENGTH) return text;
  return `${text.slice(0, MAX_TEXT_LENGTH - 3).replace(/\p{Surrogate}$/u, '')}...`;
}

export async function sendText(
  account: Account,
  text: { From: string; To: string; Body: string },
  signal: AbortSignal,
): Promise<void> {
  const response = await fetch(`${account.baseUrl}/2010-04-01/Accounts/${account.sid}/Messages.json`, {
    method: 'POST',
    headers: { authorization: `Basic ${btoa(`${account.sid}:${account.authToken}`)}` },
    body: new URLSearchParams(text),
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return;
  // A 400 is about this text, such as a number that has opted out: trying again cannot help.
  throw new TurnFailure(`Twilio answered HTTP ${response.status}, error ${answer?.code ?? 'unknown'}.`, {
    permanent: response.status === 400,
  });
}
