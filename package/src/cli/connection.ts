// How the command reaches a running installation, and shows what it says.
import { Inorder } from '../client.ts';
import type { InorderError } from '../errors.ts';
import { Failure } from './failure.ts';

const CHECK_THE_URL =
  'Give the URL that Wrangler printed. For inorder inside a Worker of yours, add the `path` that you gave to `wrap`.';
const GIVE_THE_TOKEN =
  "Set INORDER_TOKEN, or pass --token, to the Worker's secret API_TOKEN (INORDER_API_TOKEN inside a Worker of yours).";

const REMEDIES: Record<string, string> = {
  unreachable: `Check that the Worker is deployed. ${CHECK_THE_URL}`,
  bad_answer: CHECK_THE_URL,
  unauthorized: GIVE_THE_TOKEN,
  forbidden: GIVE_THE_TOKEN,
};

/** What to do when the installation cannot be reached at all. Its other refusals carry their own remedy. */
export function remedyFor({ code }: InorderError, { isAnyRoute = false } = {}): string | undefined {
  return isAnyRoute && code === 'not_found' ? CHECK_THE_URL : REMEDIES[code];
}

export function connect(address: string, token: string | undefined): Inorder {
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

/** A key or a handler's error must not drive the terminal. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, ' ');
}

/** Rows in columns. The last column is not padded. */
export function table(rows: (string | number)[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join('  ')
      .trimEnd(),
  );
}

/** What a command has found or done. */
export interface Report {
  /** For `--json`. */
  data: object;
  lines: string[];
  /** False if something is left for a person, which makes the command exit with 1. */
  isFine: boolean;
}
