import type { VNode } from 'preact';
import { readFates } from '../api/conversation.ts';
import { tallyRanges } from '../api/gaps.ts';
import { path } from '../api/http.ts';
import type { Count, Gap } from '../api/types.ts';
import { intersect, plural, seqList, sizeOf } from '../format.ts';
import { call } from '../state/session.ts';
import { allowsReplay } from '../state/streams.ts';
import { Id } from '../ui/Id.tsx';
import type { Listing } from '../ui/PagedList.tsx';
import { Action } from './Action.tsx';
import { askAboutAll, exhaust, latest } from './bulk.tsx';
import { hasCode, type Outcome, post, type Question, type Report } from './run.ts';
import { SeqField } from './SeqField.tsx';
import { RemoveWildSeq } from './truncate.tsx';

const SKIPPING = 'Whatever arrives later is stored as late, and is delivered only if you replay it.';
const REPLAYING = 'out of order, marked as a replay. Nothing that was applied is sent again.';

/** A question states a gap as it is now, and whole: a list has only its first ranges. */
export const readGap = (id: string): Promise<Gap> => call(path`v1/gaps/${id}`);

export function skipGap({ id, conversationId, awaiting, looksWild }: Gap): Outcome {
  const [first, last] = [awaiting[0]?.fromSeq, awaiting.at(-1)?.toSeq];
  if (first === undefined || last === undefined) return { about: conversationId, text: 'That gap has closed already.' };
  return {
    title: `Skip ${seqList(awaiting)}?`,
    confirm: 'Skip',
    danger: true,
    body: (
      <>
        <p>
          <Id id={conversationId} /> goes on without {plural(sizeOf(awaiting), 'missing message')}, and the handler is
          told so. {SKIPPING}
        </p>
        {looksWild && (
          <p class="banner bad">
            The seq beyond this gap looks wild. If it is a mistake, skipping makes every real message late, for good.
            Remove the wild seq instead.
          </p>
        )}
        {first < last && <SeqField label="Skip through seq" name="through" initial={last} min={first} max={last} />}
      </>
    ),
    async run(form) {
      const throughSeq = Number(form.get('through') ?? last);
      const after = await post<Gap>(path`v1/gaps/${id}/skip`, { throughSeq });
      const asked = intersect(awaiting, [{ fromSeq: first, toSeq: throughSeq }]);
      const skipped = intersect(asked, [...after.lost, ...after.awaiting]);
      const text = skipped.length > 0 ? `Skipped ${seqList(skipped)}.` : `Skipped nothing: ${seqList(asked)} arrived.`;
      return { about: conversationId, text };
    },
  };
}

const replaying = (count: number): string =>
  count > 0 ? `Replaying ${plural(count, 'late message')}.` : 'Nothing was left to replay.';

async function replayEach(gaps: Gap[]): Promise<Report> {
  let count = 0;
  for (const { id } of gaps) count += (await post<Count>(path`v1/gaps/${id}/replay`)).count;
  return { about: gaps.length === 1 ? gaps[0]?.conversationId : undefined, text: replaying(count) };
}

export function replayGaps(gaps: Gap[]): Outcome {
  const late = gaps.filter((gap) => gap.undelivered.length > 0);
  if (late.length === 0) return { text: replaying(0) };
  const messages = sizeOf(late.flatMap((gap) => gap.undelivered));
  return {
    title: `Replay ${plural(messages, 'late message')}?`,
    confirm: 'Replay',
    body: (
      <>
        <ul>
          {late.map((gap) => (
            <li key={gap.id}>
              <Id id={gap.conversationId} />: {seqList(gap.undelivered)}
            </li>
          ))}
        </ul>
        <p>
          The handler gets {messages === 1 ? 'it' : 'them'} {REPLAYING}
        </p>
      </>
    ),
    run: () => replayEach(late),
  };
}

/** The gaps that hold these late messages. */
export async function gapsHolding(messages: { conversationId: string; seq: number }[]): Promise<Gap[]> {
  const ids = new Set<string>();
  for (const { conversationId, seq } of messages) {
    const [fate] = await readFates(call, conversationId, { fromSeq: seq, toSeq: seq }, 1);
    if (fate?.gapId) ids.add(fate.gapId);
  }
  return Promise.all([...ids].map(readGap));
}

function dismissGap({ id, conversationId, lost, undelivered }: Gap): Outcome {
  const ranges = [...lost, ...undelivered].sort((a, b) => a.fromSeq - b.fromSeq);
  if (ranges.length === 0) return { about: conversationId, text: 'That gap has no loss left.' };
  return {
    title: `Accept the loss of ${seqList(ranges)}?`,
    confirm: 'Dismiss',
    danger: true,
    body: (
      <p>
        The handler has not had {plural(sizeOf(ranges), 'message')} of <Id id={conversationId} />, and the overview
        stops counting {sizeOf(ranges) === 1 ? 'it' : 'them'}. Nothing is delivered or deleted, and the gap stays listed
        as skipped.
      </p>
    ),
    async run() {
      await post(path`v1/gaps/${id}/dismiss`);
      return { about: conversationId, text: `Dismissed the loss of ${seqList(ranges)}.` };
    },
  };
}

/** The actions that apply to a gap as it stands. `urgent` makes Skip the main button. */
export function GapActions({ gap, urgent }: { gap: Gap; urgent?: boolean }): VNode {
  const isOpen = gap.status === 'open';
  const isLoss = !isOpen && !gap.dismissed && gap.lost.length + gap.undelivered.length > 0;
  return (
    <>
      {gap.looksWild && <RemoveWildSeq id={gap.conversationId} urgent={urgent} />}
      {gap.undelivered.length > 0 && allowsReplay(gap.stream) && (
        <Action label="Replay" run={async () => replayGaps([await readGap(gap.id)])} />
      )}
      {isLoss && <Action label="Dismiss" run={() => readGap(gap.id).then(dismissGap)} />}
      {isOpen && (
        <Action
          label="Skip gap"
          look={urgent && !gap.looksWild ? 'primary' : undefined}
          run={() => readGap(gap.id).then(skipGap)}
        />
      )}
    </>
  );
}

/** False if the gap has closed meanwhile. */
async function skipIfOpen({ id }: Gap): Promise<boolean> {
  try {
    return (await post<Gap>(path`v1/gaps/${id}/skip`)).status !== 'filled';
  } catch (thrown) {
    if (hasCode(thrown, 'wrong_state')) return false;
    throw thrown;
  }
}

/** The API skips one gap at a time, so this takes only those on screen. */
export function skipShown(open: Gap[]): Question {
  const messages = tallyRanges(
    'missing message',
    open.map((gap) => gap.awaiting),
    false,
  );
  return askAboutAll({
    title: `Skip the ${plural(open.length, 'open gap')} on this page?`,
    confirm: 'Skip all',
    danger: true,
    effect: `Their conversations go on without ${messages}, and the handler is told so. ${SKIPPING}`,
    async run(): Promise<Report> {
      let count = 0;
      for (const gap of open) count += Number(await skipIfOpen(gap));
      return { text: `Skipped ${plural(count, 'gap')}.` };
    },
  });
}

export function replayAll({ rows, more, name }: Listing<Gap>): Question {
  return askAboutAll({
    title: `Replay ${name}?`,
    confirm: 'Replay all',
    effect: `The handler gets each ${REPLAYING}`,
    run: (filters) =>
      more ? exhaust('v1/gaps/replay', { ...filters, dismissed: false }, replaying) : replayEach(rows),
  });
}

export function dismissAll({ rows, more }: Listing<Gap>, total?: number): Question {
  const skipped = rows.filter((gap) => gap.status !== 'open');
  const flaggedThrough = latest(rows.map((gap) => gap.flaggedAt));
  const hidesLate = more || skipped.some((gap) => gap.undelivered.length > 0);
  const late = hidesLate ? ' Late messages of these gaps leave the count too, so replay first any that you want.' : '';
  return askAboutAll({
    title: `Accept the loss of ${tallyRanges(
      'skipped message',
      skipped.map((gap) => gap.lost),
      more,
      total,
    )}?`,
    confirm: 'Dismiss all',
    danger: true,
    effect: `The overview stops counting them.${late} Open gaps are left alone, and nothing is delivered or deleted.`,
    run: (filters) =>
      exhaust('v1/gaps/dismiss', { ...filters, flaggedThrough }, (count) => `Dismissed ${plural(count, 'gap')}.`),
  });
}
