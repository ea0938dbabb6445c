import { type SeqRange, sizeOf, tally } from '../format.ts';
import type { Query } from './http.ts';

/** The filters of `GET /v1/gaps` for each list. The first three are what the stats count. */
export const GAP_LISTS = {
  open: { status: 'open', order: 'oldest' },
  missing: { missing: true, order: 'newest' },
  late: { undelivered: true, dismissed: false, order: 'newest' },
  skipped: { status: 'skipped', order: 'newest' },
  filled: { status: 'filled', order: 'newest' },
} satisfies Record<string, Query>;

/** A gap in a list has at most this many ranges of each kind. */
export const RANGES_LISTED = 20;

/** Counts in words the messages in lists of ranges, each from a listed gap. */
export function tallyRanges(noun: string, lists: SeqRange[][], more: boolean, total?: number, unlisted = 0): string {
  const isCut = lists.some((ranges) => ranges.length >= RANGES_LISTED);
  return tally(noun, sizeOf(lists.flat()) + unlisted, more || isCut, total);
}
