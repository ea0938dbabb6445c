import type { ComponentChildren, VNode } from 'preact';
import type { Stats } from '../../api/types.ts';
import { age, count, latency, percent } from '../../format.ts';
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

export function Figures(stats: Stats): VNode {
  const { backlog, oldestWaitingMs, running, failedTurns, canary } = stats;
  return (
    <ul class="card figures" aria-label="Figures">
      <Figure title="Backlog" value={count(backlog)} href="#/conversations">
        {backlog === 1 ? 'message waits' : 'messages wait'}
      </Figure>
      <Figure title="Oldest waiting" value={backlog > 0 ? age(oldestWaitingMs) : '–'} href="#/conversations">
        {backlog > 0 ? 'since it arrived' : 'nothing waits'}
      </Figure>
      <Figure title="Running turns" value={count(running)} href="#/turns?status=running">
        {count(stats.conversations.ready)} ready to start
      </Figure>
      <Figure title="Failed turns" value={count(failedTurns)} href="#/turns" tone={failedTurns > 0 ? 'bad' : undefined}>
        {count(stats.retrying)} retrying
      </Figure>
      <Figure title="Conflict rate" value={percent(stats.conflictRate)}>
        in the last hour
      </Figure>
      <Figure title="Canary" {...(CANARY[canary.status] ?? { value: canary.status })} href="#/alerts?kind=canary">
        {canaryNote(canary)}
      </Figure>
    </ul>
  );
}
