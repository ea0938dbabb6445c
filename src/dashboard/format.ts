import type { Stream } from './api/types.ts';

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const share = new Intl.NumberFormat('en', { style: 'percent', maximumFractionDigits: 1 });

export const count = (n: number): string => whole.format(n);
export const compact = (n: number): string => short.format(n);
export const percent = (ratio: number): string => share.format(ratio);
export const plural = (n: number, noun: string): string => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const inWords = (code: string): string => (code === 'turn_failed' ? 'failed' : code.replaceAll('_', ' '));
export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export interface SeqRange {
  fromSeq: number;
  toSeq: number;
}

export const width = ({ fromSeq, toSeq }: SeqRange): number => toSeq - fromSeq + 1;

export const overlap = (a: SeqRange, b: SeqRange): boolean => a.fromSeq <= b.toSeq && b.fromSeq <= a.toSeq;

/** Seqs are identifiers, so they get no thousands separator. */
export const range = ({ fromSeq, toSeq }: SeqRange): string =>
  fromSeq === toSeq ? `${fromSeq}` : `${fromSeq}–${toSeq}`;

export const seqs = (span: SeqRange): string => `${width(span) === 1 ? 'seq' : 'seqs'} ${range(span)}`;

export const sizeOf = (ranges: SeqRange[]): number => ranges.reduce((sum, span) => sum + width(span), 0);

/** The seqs that are in both lists. */
export function intersect(these: SeqRange[], those: SeqRange[]): SeqRange[] {
  return these.flatMap((a) =>
    those
      .filter((b) => overlap(a, b))
      .map((b) => ({ fromSeq: Math.max(a.fromSeq, b.fromSeq), toSeq: Math.min(a.toSeq, b.toSeq) })),
  );
}

/** Such as `seqs 2, 4–5`. Of a long list it names only the `most` first ranges, and counts the rest. */
export function seqList(ranges: SeqRange[], most = 4): string {
  const [named, rest] = [ranges.slice(0, most).map(range).join(', '), sizeOf(ranges.slice(most))];
  return `${sizeOf(ranges) === 1 ? 'seq' : 'seqs'} ${named}${rest > 0 ? ` and ${count(rest)} more` : ''}`;
}

/** Counts a list of which `shown` are on screen. `total` is the server's count, where it has one. */
export function tally(noun: string, shown: number, isPartial: boolean, total = 0): string {
  if (!isPartial) return plural(shown, noun);
  return total >= shown && total > 0 ? plural(total, noun) : `at least ${plural(shown, noun)}`;
}

/** The two largest units: `45s`, `3m 20s`, `2h 5m`, `4d`. */
export function age(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const parts: [number, string][] = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ];
  const first = parts.findIndex(([n]) => n > 0);
  if (first < 0) return '0s';
  const shown = parts.slice(first, first + 2).filter(([n]) => n > 0);
  return shown.map(([n, unit]) => n + unit).join(' ');
}

/** Like {@link age}, but precise below ten seconds. */
export function latency(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  return ms < 10_000 ? `${Number((ms / 1000).toFixed(1))}s` : age(ms);
}

export function bytes(n: number): string {
  if (n >= 1e9) return `${(n / 1e9).toFixed(1)} GB`;
  return n >= 1e6 ? `${(n / 1e6).toFixed(1)} MB` : `${Math.round(n / 1e3)} KB`;
}

export const timeOfDay = (ms: number): string =>
  new Date(ms).toLocaleTimeString('en', { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

export const DELIVERY: Record<Stream['delivery'], string> = {
  webhook: 'Turns are pushed to a webhook',
  binding: 'Turns are pushed to a service binding',
  rust: 'Turns run in a Rust handler',
  javascript: 'Turns run in a TypeScript handler',
  pull: 'Turns wait for workers to pull them',
  queue: 'This producer sends its messages to the queue',
};
