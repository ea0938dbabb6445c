import type { VNode } from 'preact';
import { inWords } from '../format.ts';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'late' | 'plain';

const TONES = new Map<string, Tone>([
  ['applied', 'good'],
  ['done', 'good'],
  ['filled', 'good'],
  ['healthy', 'good'],
  ['active', 'good'],
  ['replaying', 'busy'],
  ['running', 'busy'],
  ['ready', 'busy'],
  ['buffered', 'warn'],
  ['buffering', 'warn'],
  ['retrying', 'warn'],
  ['backlog', 'warn'],
  ['storage', 'warn'],
  ['stale', 'warn'],
  ['reject', 'warn'],
  ['gap', 'bad'],
  ['open', 'bad'],
  ['missing', 'bad'],
  ['failed', 'bad'],
  ['turn_failed', 'bad'],
  ['canary', 'bad'],
  ['outage', 'bad'],
  ['parked', 'bad'],
  ['unhealthy', 'bad'],
  ['held', 'bad'],
  ['stopped', 'bad'],
  ['numbering', 'bad'],
  ['late', 'late'],
]);

/** One colour for each word across every screen. A word that a newer server adds is plain. */
export const toneOf = (word: string): Tone => TONES.get(word) ?? 'plain';

export function Badge({ word }: { word: string }): VNode {
  return <span class={`badge ${toneOf(word)}`}>{inWords(word)}</span>;
}
