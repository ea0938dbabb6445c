// `inorder status`: each stream, and all that needs a person.
import type { Inorder } from '../client.ts';
import type { Conversation, Stats, Stream } from '../generated/api.ts';
import { type Report, table } from './connection.ts';

const KEYS_LISTED = 20;

export async function status(inorder: Inorder): Promise<Report> {
  const [stats, streams] = await Promise.all([inorder.stats(), inorder.streams().toArray()]);
  const blocked: Conversation[] = [];
  for await (const conversation of inorder.conversations({ state: ['gap', 'failed', 'paused'] })) {
    if (blocked.push(conversation) === KEYS_LISTED) break;
  }
  const needs = needsOf(stats, streams);
  const isUsed = (stream: Stream): boolean => stream.name !== 'default' || streams.length === 1 || stream.backlog > 0;
  const streamRows = streams.filter(isUsed).map((it) => {
    return [it.name, it.state, it.backlog, it.retrying, it.heldEvents, it.delayedEvents, noteOn(it)];
  });
  const keyRows = blocked.map((it) => [it.conversationId, it.state, `${it.reason} ${it.turn?.lastError ?? ''}`]);
  return {
    data: { needsAttention: needs.length > 0, needs, stats, streams, blocked },
    lines: [
      ...table([['STREAM', 'STATE', 'WAITING', 'RETRYING', 'HELD', 'DELAYED', ''], ...streamRows]),
      ...(keyRows.length > 0 ? ['', ...table([['KEY', 'STATE', 'WHY'], ...keyRows])] : []),
      '',
      ...(needs.length > 0 ? table(needs.map((need) => [need])) : ['Nothing needs a person.']),
    ],
    isFine: needs.length === 0,
  };
}

function noteOn({ rebuild, lastError }: Stream): string {
  return rebuild?.state === 'running' ? `Rebuilding: ${rebuild.keysRebuilt} keys done.` : (lastError ?? '');
}

function needsOf(stats: Stats, streams: Stream[]): string[] {
  const counts: [number, string, string][] = [
    [stats.conversations.gap, 'Keys that wait for a missing event', 'Send it again, or `inorder skip` the key.'],
    [stats.failedTurns, 'Failures', 'Mend the cause and `inorder retry`, or `inorder skip` the key.'],
    [stats.conversations.paused, 'Keys that are paused', 'Resume them in the dashboard.'],
    [stats.rejects, 'Rejected or stale events', 'Correct or discard them in the dashboard.'],
    [stats.lostMessages, 'Lost events that nobody has accepted', 'Dismiss their gaps in the dashboard.'],
    [stats.undeliveredMessages, 'Events that came after they were skipped', 'See their gaps in the dashboard.'],
  ];
  const stopped = streams.filter(({ state }) => state === 'stopped' || state === 'paused');
  return [
    ...stopped.map(({ name, state, fault }) => `The stream ${name} is ${state}. ${fault ?? 'Resume it.'}`),
    ...counts.filter(([count]) => count > 0).map(([count, what, remedy]) => `${what}: ${count}. ${remedy}`),
    ...stats.databases.filter(({ healthy }) => !healthy).map(({ binding }) => `The database ${binding} is unwell.`),
  ];
}
