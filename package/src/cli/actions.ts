// `inorder retry`, `skip` and `rebuild`.
import type { Inorder } from '../client.ts';
import type { BulkOutcome, Gap, Rebuild } from '../generated/api.ts';
import { sleep } from '../timing.ts';
import { itemPath } from '../transport.ts';
import { type Report, table } from './connection.ts';
import { Failure } from './failure.ts';

/** One key, one stream, or with neither, everything. */
export interface Target {
  stream?: string;
  key?: string;
  conversationId?: string;
}

const POLL_MS = 500;

/** `words` are a stream, a stream and a key, or a key's whole id as `status` shows it. */
export async function findTarget(inorder: Inorder, words: string[]): Promise<Target> {
  const [first, key, extra] = words;
  if (extra !== undefined) throw new Failure('Give one stream, and at most one key.');
  if (first === undefined) return {};
  const streams = await inorder.streams().toArray();
  const named = streams.find(({ name }) => name === first);
  if (named) return key === undefined ? { stream: first } : { stream: first, key, conversationId: named.prefix + key };

  const owner = streams.findLast(({ prefix }) => first.startsWith(prefix));
  const [known] = await inorder
    .request<{ items: { conversationId: string }[] }>(
      'GET',
      `/v1/conversations?limit=1&prefix=${encodeURIComponent(first)}`,
    )
    .then(({ items }) => items);
  if (owner && key === undefined && known?.conversationId === first) {
    return { stream: owner.name, key: first.slice(owner.prefix.length), conversationId: first };
  }
  const names = streams.map(({ name }) => name).join(', ');
  throw new Failure(`There is no stream or key "${first}". The streams are: ${names}.`);
}

const scopeOf = ({ stream, conversationId }: Target): { stream?: string; conversationId?: string } =>
  conversationId ? { conversationId } : stream ? { stream } : {};

/** Repeats a bulk action until nothing is left, and gives its count. */
async function toTheEnd(act: () => Promise<BulkOutcome>): Promise<number> {
  const { count, more } = await act();
  return count + (more && count > 0 ? await toTheEnd(act) : 0);
}

export async function retry(inorder: Inorder, target: Target): Promise<Report> {
  // What fails again meanwhile is left alone, or this would never end.
  const scope = { ...scopeOf(target), updatedThrough: (await inorder.stats()).now };
  const waiting = await toTheEnd(() => inorder.retryTurns('retrying', scope));
  const retried = waiting + (await toTheEnd(() => inorder.retryTurns('failed', scope)));
  const line = retried ? `Failures that are being tried again: ${retried}.` : 'Nothing has failed here.';
  return { data: { retried }, lines: [line], isFine: true };
}

export async function skip(inorder: Inorder, target: Target, isAll: boolean): Promise<Report> {
  if (!target.conversationId && !isAll) {
    throw new Failure('Skipping cannot be undone. Name one key, or pass --all to skip all that is blocked.');
  }
  const scope = { ...scopeOf(target), updatedThrough: (await inorder.stats()).now };
  const open = await inorder.gaps({ ...scopeOf(target), status: 'open' }).toArray();
  const wild: Gap[] = open.filter(({ looksWild }) => looksWild);
  for (const { id } of open.filter((gap) => !wild.includes(gap))) {
    await inorder.request('POST', itemPath('gaps', id, '/skip'), {});
    await inorder.dismissGap(id);
  }
  const [gaps, failures] = [open.length - wild.length, await toTheEnd(() => inorder.skipTurns(scope))];
  const leftAlone = wild.map(({ conversationId }) => conversationId);
  const advice = 'was left alone: a seq far ahead looks like a mistake. Remove that in the dashboard.';
  return {
    data: { gaps, failures, leftAlone },
    lines: [`Gaps skipped: ${gaps}. Failures skipped: ${failures}.`, ...table(leftAlone.map((id) => [id, advice]))],
    isFine: wild.length === 0,
  };
}

/** Waits until it is done. The installation does the work, so stopping the command does not stop the rebuild. */
export async function rebuild(
  inorder: Inorder,
  { stream, key }: Target,
  show: (line: string) => void,
): Promise<Report> {
  if (!stream) throw new Failure('Name the stream to rebuild, and a key if only that one.');
  const counts = (it: Rebuild): string => `Keys rebuilt: ${it.keysRebuilt}. Events applied: ${it.eventsApplied}.`;
  let view = await inorder.rebuild(stream, key === undefined ? {} : { key });
  for (let shown = ''; view.rebuild?.state === 'running'; ) {
    const line = view.state === 'active' ? counts(view.rebuild) : `Waiting, since the stream is ${view.state}.`;
    if (line !== shown) show(line);
    shown = line;
    await sleep(POLL_MS);
    view = (await inorder.streams().toArray()).find(({ name }) => name === stream) ?? { ...view, rebuild: null };
  }
  const done = view.rebuild;
  if (!done) throw new Failure(`The stream ${stream} no longer has a rebuild.`);
  const leftAlone = done.leftAlone.map(({ key, reason }) => [key, reason]);
  const rest = done.keysLeftAlone > 0 ? [`Keys left alone: ${done.keysLeftAlone}.`, ...table(leftAlone)] : [];
  return { data: done, lines: [`Done. ${counts(done)}`, ...rest], isFine: done.keysLeftAlone === 0 };
}
