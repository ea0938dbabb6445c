import { withQuery } from '../api/http.ts';
import type { Stats } from '../api/types.ts';
import { useLive } from './live.ts';
import { route } from './route.ts';
import { useStats } from './stats.ts';

/** The filters that every list shares, under the API's names. */
export function scope(): { stream?: string; conversationId?: string } {
  const { stream, conversation } = route.value.query;
  return { stream: stream || undefined, conversationId: conversation || undefined };
}

/** The counts of what the filters leave. The API has none for one conversation. */
export function useScopedStats(): Stats | undefined {
  const { stream, conversationId } = scope();
  const whole = useStats().data;
  const ofStream = useLive(`stats of ${stream}`, async (get) =>
    stream ? get<Stats>(withQuery('v1/stats', { stream })) : undefined,
  );
  if (conversationId) return undefined;
  return stream ? ofStream.data : whole;
}
