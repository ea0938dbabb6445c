import type { ComponentChildren, VNode } from 'preact';
import type { Stats } from '../../api/types.ts';
import { age, compact, count, latency, percent } from '../../format.ts';
import { streams, unit } from '../../state/streams.ts';
import type { Tone } from '../../ui/Badge.tsx';
import { Ago } from '../../ui/Time.tsx';

interface Props {
  title: string;
  value: string;
  href?: string;
  tone?: Tone;
  children: ComponentChildren;
}

function Figure({ title, value, href, tone, children }: Props): VNode {
  return (
    <li>
      {href ? <a href={href}>{title}</a> : <span>{title}</span>}
      <strong class={tone}>{value}</strong>
      <small>{children}</small>
    </li>
  );
}

const CANARY: Record<Stats['canary']['status'], { value: string; tone?: Tone }> = {
  ok: { value: 'Healthy', tone: 'good' },
  pending: { value: 'Pending' },
  late: { value: 'Late', tone: 'bad' },
  off: { value: 'Off' },
};

function canaryNote({ status, lastSeenAt, roundTripMs }: Stats['canary']): ComponentChildren {
  if (status === 'off') return 'none is sent';
  if (status === 'ok' && roundTripMs !== null) return `${latency(roundTripMs)} round trip`;
  if (lastSeenAt === null) return 'none has come back';
  return (
    <>
      seen <Ago at={lastSeenAt} />
    </>
  );
}

/** What the handler has not had, and will not get until somebody acts. */
export function Losses({ missingMessages, undeliveredMessages, failedTurns, rejects }: Stats): VNode {
  const losses = [
    {
      title: 'Missing messages',
      total: missingMessages,
      tone: 'bad',
      href: '#/gaps?status=missing',
      note: 'awaited at a gap, or skipped',
    },
    {
      title: 'Late messages',
      total: undeliveredMessages,
      tone: 'late',
      href: '#/gaps?status=late',
      note: 'stored, but not delivered',
    },
    { title: `Failed ${unit.value}s`, total: failedTurns, tone: 'bad', href: '#/turns', note: 'out of attempts' },
    { title: 'Rejects', total: rejects, tone: 'warn', href: '#/rejects', note: 'could not be accepted' },
  ] as const;
  return (
    <ul class="card figures" aria-label="Losses">
      {losses.map(({ title, total, tone, href, note }) => (
        <Figure key={title} title={title} value={count(total)} href={href} tone={total > 0 ? tone : undefined}>
          {note}
        </Figure>
      ))}
    </ul>
  );
}

export function Figures(stats: Stats): VNode {
  const { backlog, oldestWaitingMs, running, retrying, canary, totals } = stats;
  const held = streams.value.reduce((sum, stream) => sum + stream.heldEvents, 0);
  const delayed = streams.value.reduce((sum, stream) => sum + stream.delayedEvents, 0);
  return (
    <ul class="card figures" aria-label="Figures">
      <Figure title="Backlog" value={count(backlog)} href="#/conversations?state=waiting">
        {backlog === 1 ? 'message waits' : 'messages wait'}
      </Figure>
      <Figure
        title="Oldest waiting"
        value={backlog > 0 ? age(oldestWaitingMs) : '–'}
        href="#/conversations?state=waiting"
      >
        {backlog > 0 ? 'since it arrived' : 'nothing waits'}
      </Figure>
      {held > 0 && (
        <Figure title="Held" value={count(held)} href="#/streams">
          for their reorder window
        </Figure>
      )}
      {delayed > 0 && (
        <Figure title="Delayed" value={count(delayed)} href="#/streams">
          until their time comes
        </Figure>
      )}
      {unit.value === 'turn' && (
        <Figure title="Running turns" value={count(running)} href="#/turns?status=running">
          {count(stats.conversations.ready)} ready to start
        </Figure>
      )}
      <Figure title={`Retrying ${unit.value}s`} value={count(retrying)} href="#/turns?status=retrying">
        between attempts
      </Figure>
      {totals.repaired > 0 && (
        <Figure title="Fetched back" value={compact(totals.repaired)}>
          from the source, in all
        </Figure>
      )}
      {totals.superseded > 0 && (
        <Figure title="Superseded" value={compact(totals.superseded)}>
          turns, in all
        </Figure>
      )}
      {totals.optimisticAppends > 0 && (
        <Figure title="Conflict rate" value={percent(stats.conflictRate)}>
          in the last hour
        </Figure>
      )}
      <Figure title="Canary" {...(CANARY[canary.status] ?? { value: canary.status })} href="#/alerts?kind=canary">
        {canaryNote(canary)}
      </Figure>
    </ul>
  );
}
