/**
 * Judges the history of one conversation by inorder's promises, and names each one that is broken.
 *
 * - `accepted`: `{seq, body}` for each message that a sender was told had been taken.
 * - `mayDrop`: whether its messages had no copy but in the local queue, which a crash empties.
 * - `calls`: `{turn, reply, startedAt, endedAt}` for each handler call, in order of arrival.
 * - `summary`, `messages`, `turns`, `gaps`: what the API says once the faults have stopped.
 */
export function judge(history) {
  return Object.keys(ANOMALIES).filter((name) => ANOMALIES[name](history));
}

const seqsOf = ({ turn }) => turn.messages.map(({ seq }) => seq);
const covers = ({ fromSeq, toSeq }, seq) => fromSeq <= seq && seq <= toSeq;
const done = (turns) => turns.filter(({ status }) => status === 'done');
const isApplied = (turns, seq) => done(turns).some((turn) => covers(turn, seq));
const winnerOf = (turn, calls) => calls.find((call) => call.turn.id === turn.id && call.reply === turn.reply);
const somePair = (items, test) => items.some((item, i) => i > 0 && test(items[i - 1], item));

const ANOMALIES = {
  'stamps that are not 1 to N in the order sent': ({ accepted }) => accepted.some(({ seq }, i) => seq !== i + 1),

  'a seq with two bodies': ({ accepted, calls, messages }) =>
    [...messages, ...calls.flatMap(({ turn }) => turn.messages)].some(
      ({ seq, body }) => accepted.find((message) => message.seq === seq)?.body !== body,
    ),

  'an accepted message lost': ({ accepted, mayDrop, turns }) =>
    !mayDrop && accepted.some(({ seq }) => !isApplied(turns, seq)),

  'a stored message neither applied nor on record as late': ({ messages, turns }) =>
    messages.some(({ seq, status }) => status !== 'late' && !isApplied(turns, seq)),

  'a skip without a flagged gap': ({ accepted, turns, gaps }) =>
    accepted.some(({ seq }) => !isApplied(turns, seq) && !gaps.some((gap) => covers(gap, seq))),

  'a skip that the handler was not told of': ({ calls }) => {
    const told = calls.flatMap(({ turn }) => turn.skipped);
    const delivered = new Set(calls.flatMap(seqsOf));
    const below = Array.from({ length: Math.max(0, ...delivered) }, (_, i) => i + 1);
    return below.some((seq) => !delivered.has(seq) && !told.some((skip) => covers(skip, seq)));
  },

  'messages out of order': ({ calls }) =>
    calls.some((call) => somePair(seqsOf(call), (a, b) => b !== a + 1)) ||
    somePair(calls, (a, b) => a.turn.id !== b.turn.id && seqsOf(b)[0] <= seqsOf(a).at(-1)),

  'a turn that changed between attempts': ({ calls }) =>
    somePair(calls, (a, b) => a.turn.id === b.turn.id && `${seqsOf(a)}` !== `${seqsOf(b)}`),

  'an attempt made twice': ({ calls }) =>
    somePair(calls, (a, b) => a.turn.id === b.turn.id && a.turn.attempt === b.turn.attempt),

  'a turn recorded twice': ({ turns }) => somePair(done(turns), (a, b) => b.fromSeq <= a.toSeq),

  'a turn recorded without a call that gave its reply': ({ calls, turns }) =>
    done(turns).some((turn) => !winnerOf(turn, calls)),

  'a turn begun before the one ahead had finished': ({ calls, turns }) =>
    somePair(done(turns), (ahead, turn) =>
      calls.some((call) => call.turn.id === turn.id && call.startedAt < winnerOf(ahead, calls)?.endedAt),
    ),

  'work left unsettled': ({ accepted, summary }) => summary?.state !== 'idle' || summary.appliedSeq !== accepted.length,
};

export const ANOMALY_NAMES = Object.keys(ANOMALIES);
