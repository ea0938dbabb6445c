// Checks that a post came from inorder: a pushed turn, or a request for missing messages.
import { Webhook } from 'standardwebhooks';
import { describe, hasCode, InorderError } from './errors.ts';

export type HeaderSource = { get(name: string): string | null } | Record<string, string | string[] | undefined>;
export type IncomingRequest = Pick<Request, 'text'> & { headers: Pick<Headers, 'get'> };

/** inorder's `SIGNING_SECRET`. While you rotate it, give both: as `new,old` or as a list. */
export type Secrets = string | readonly string[];

/** `unsigned` checks nothing, and is only for a Worker that nothing but inorder's service binding can reach. */
export type Trust = { secret: Secrets } | { unsigned: true };

const SIGNED_HEADERS = ['webhook-id', 'webhook-timestamp', 'webhook-signature'];

/** Gives the parsed body if it is recent and signed with one of the secrets. Throws `bad_signature`. */
export function verify(body: string | Uint8Array, headers: HeaderSource, secrets: Secrets): unknown {
  const verifiers = [secrets ?? []]
    .flat()
    .flatMap((list) => list?.split(',') ?? [])
    .filter((secret) => secret.trim() !== '')
    .map((secret) => new Webhook(secret));
  if (verifiers.length === 0) throw new TypeError("The signing secret is not set. Give inorder's SIGNING_SECRET.");
  if (typeof body !== 'string' && !ArrayBuffer.isView(body)) {
    throw new TypeError('Give the body as it arrived: a parsed one cannot be verified.');
  }
  const signed = Object.fromEntries(SIGNED_HEADERS.map((name) => [name, header(headers, name)]));
  let cause: unknown;
  for (const verifier of verifiers) {
    try {
      return verifier.verify(body, signed);
    } catch (error) {
      cause = error;
    }
  }
  throw new InorderError('bad_signature', `This push is not trusted: ${describe(cause)}.`, { cause });
}

/** The event's `data`, or null if the event is of another type. */
export function dataOf<Data>(event: unknown, expectedType: string): Data | null {
  const { type, data } = (event ?? {}) as { type?: string; data: Data };
  return type === expectedType ? data : null;
}

/** Has `answer` respond to a trusted event of this type. An untrusted post gets 401, and another type 204. */
export async function answerEvent<Data>(
  request: IncomingRequest,
  trust: Trust,
  type: string,
  answer: (data: Data) => Promise<Response>,
): Promise<Response> {
  const body = await request.text();
  let event: unknown;
  try {
    event =
      'unsigned' in trust && trust.unsigned === true
        ? JSON.parse(body)
        : verify(body, request.headers, 'secret' in trust ? trust.secret : '');
  } catch (error) {
    if (!hasCode(error, 'bad_signature')) throw error;
    return new Response(describe(error), { status: 401 });
  }
  const data = dataOf<Data>(event, type);
  return data ? answer(data) : new Response(null, { status: 204 });
}

function header(headers: HeaderSource, name: string): string {
  if (typeof headers.get === 'function') return headers.get(name) ?? '';
  return String(Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? '');
}
