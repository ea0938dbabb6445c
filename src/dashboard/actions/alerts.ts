import { path, type Query } from '../api/http.ts';
import type { Alert } from '../api/types.ts';
import { plural } from '../format.ts';
import { scope } from '../state/scope.ts';
import type { Listing } from '../ui/PagedList.tsx';
import { askAboutAll, exhaust } from './bulk.tsx';
import { type Outcome, post, type Report } from './run.ts';

export async function acknowledge(alert: Alert): Promise<Report> {
  await post(path`v1/alerts/${alert.id}/ack`);
  return { about: alert.conversationId ?? undefined, text: 'Acknowledged the alert.' };
}

/** Takes nothing newer than the top row, and asks before it takes the pages below. */
export function acknowledgeAll({ rows, more, name }: Listing<Alert>, kind?: string): Outcome | Promise<Outcome> {
  const run = (filters: Query): Promise<Report> =>
    exhaust('v1/alerts/ack', { ...filters, throughId: rows[0]?.id }, (n) => `Acknowledged ${plural(n, 'alert')}.`);
  if (!more) return run({ ...scope(), kind });
  return askAboutAll({
    title: `Acknowledge ${name}?`,
    confirm: 'Acknowledge all',
    effect: `This page shows only the newest ${rows.length}. The older ones are marked as seen too.`,
    filters: { kind },
    run,
  });
}
