// `inorder doctor`: shows an installation's own diagnosis, or why it cannot be had.
import { Inorder } from '../client.ts';
import { InorderError } from '../errors.ts';
import type { Check } from '../generated/api.ts';
import { Failure } from './failure.ts';

const CHECK_THE_URL =
  'Give the URL that Wrangler printed. For inorder inside a Worker of yours, add the `path` that you gave to `wrap`.';
const GIVE_THE_TOKEN =
  "Set INORDER_TOKEN, or pass --token, to the Worker's secret API_TOKEN (INORDER_API_TOKEN inside a Worker of yours).";

/** What to do when the diagnosis itself is refused. The server's other refusals carry their own remedy. */
const REMEDIES: Record<string, string> = {
  unreachable: `Check that the Worker is deployed. ${CHECK_THE_URL}`,
  bad_answer: CHECK_THE_URL,
  not_found: `${CHECK_THE_URL} If the URL is right, deploy the current release: 0.1.0 has no diagnosis.`,
  unauthorized: GIVE_THE_TOKEN,
  forbidden: GIVE_THE_TOKEN,
};

/** Gives true if every check passed. */
export async function doctor(address: string, token: string | undefined): Promise<boolean> {
  const checks = await examine(connect(address, token));
  const width = Math.max(...checks.map(({ name }) => name.length));
  for (const { name, ok, detail, remedy } of checks) {
    console.log(printable(`${ok ? 'ok  ' : 'FAIL'}  ${name.padEnd(width)}  ${detail}`));
    if (remedy) console.log(printable(`      ${''.padEnd(width)}  Remedy: ${remedy}`));
  }
  const failed = checks.filter(({ ok }) => !ok).length;
  console.log(failed ? `\nChecks that failed: ${failed} of ${checks.length}.` : '\nEvery check passed.');
  return failed === 0;
}

function connect(address: string, token: string | undefined): Inorder {
  const scheme = /^(localhost|127\.0\.0\.1)\b/.test(address) ? 'http://' : 'https://';
  const whole = address.includes('://') ? address : scheme + address;
  if (!/^https?:/i.test(whole) || !URL.canParse(whole))
    throw new Failure(`That is not a web address. ${CHECK_THE_URL}`);
  // A link to the dashboard has the page after a `#`.
  const { origin, pathname } = new URL(whole);
  try {
    return new Inorder({ url: origin + pathname, token, retries: 0 });
  } catch (error) {
    throw new Failure((error as TypeError).message);
  }
}

async function examine(inorder: Inorder): Promise<Check[]> {
  try {
    const checks = await inorder.diagnosis();
    if (Array.isArray(checks) && checks.length > 0) return checks;
    throw new InorderError('bad_answer', 'Something other than inorder answered.');
  } catch (error) {
    if (!(error instanceof InorderError)) throw error;
    return [{ name: 'connection', ok: false, detail: error.message, remedy: REMEDIES[error.code] ?? null }];
  }
}

/** A detail can quote a handler's error, which must not drive the terminal. */
function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, ' ');
}
