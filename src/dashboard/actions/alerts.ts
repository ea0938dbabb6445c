import { path } from '../api/http.ts';
import type { Alert, Count } from '../api/types.ts';
import { plural } from '../format.ts';
import { post, type Report } from './run.ts';

export async function acknowledge(alert: Alert): Promise<Report> {
  await post(path`v1/alerts/${alert.id}/ack`);
  return { about: alert.conversationId ?? undefined, text: 'Acknowledged the alert.' };
}

export async function acknowledgeAll(): Promise<Report> {
  const { count } = await post<Count>('v1/alerts/ack');
  return { text: `Acknowledged ${plural(count, 'alert')}.` };
}
