import type { Turn } from '../../api/types.ts';
import { covers, type Run } from '../../strip/runs.ts';

/** A block of the transcript: a turn with its messages, messages that have no turn, or a hole. */
export interface Entry {
  key: string;
  turn?: Turn;
  runs: Run[];
}

/** A message is shown once, in the turn that first took it. */
function ownerOf({ message, kind }: Run, turns: Turn[]): Turn | undefined {
  if (!message) return undefined;
  const covering = turns.filter(
    (turn) => turn.status !== 'superseded' && covers(turn, message.seq) && (turn.replay || kind !== 'late'),
  );
  return covering.find((turn) => !turn.replay) ?? covering[0];
}

function continues(entry: Entry, run: Run, turn?: Turn): boolean {
  if (turn || entry.turn) return turn === entry.turn;
  const [first] = entry.runs;
  return (
    run.message !== undefined && first?.message !== undefined && first.kind === run.kind && first.gapId === run.gapId
  );
}

const lastSeq = ({ runs, turn }: Entry): number => runs.at(-1)?.toSeq ?? turn?.toSeq ?? 0;

/** In seq order. A turn left with no messages, such as a replay or a superseded one, follows the last seq that it covers. */
export function entriesOf(runs: Run[], turns: Turn[]): Entry[] {
  const entries: Entry[] = [];
  for (const run of runs) {
    const turn = ownerOf(run, turns);
    const last = entries.at(-1);
    if (last && continues(last, run, turn)) last.runs.push(run);
    else entries.push({ key: `seq ${run.fromSeq}`, turn, runs: [run] });
  }
  const bare = turns.filter((turn) => !entries.some((entry) => entry.turn === turn));
  entries.push(...bare.map((turn) => ({ key: `turn ${turn.id}`, turn, runs: [] })));
  return entries.sort((a, b) => lastSeq(a) - lastSeq(b));
}
