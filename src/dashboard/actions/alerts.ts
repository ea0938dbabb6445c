import { path } from '../api/http.ts';
import type { Alert, Count } from '../api/types.ts';
import { plural } from '../format.ts';
import { post } from './run.ts';

export async function acknowledge(alert: Alert): Promise<string> {
  await post(path`v1/alerts/${alert.id}/ack`);
  return 'Acknowledged.';
}

export async function acknowledgeAll(): Promise<string> {
  const { count } = await post<Count>('v1/alerts/ack');
  return `Acknowledged ${plural(count, 'alert')}.`;
}
