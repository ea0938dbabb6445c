import type { VNode } from 'preact';
import { range, seqs, width } from '../format.ts';
import type { Kind, Run } from './runs.ts';

/** A wider run is drawn as one cell. */
const MAX_CELLS_PER_RUN = 3;

const NAMES: Partial<Record<Kind, string>> = { gone: 'erased or expired', more: 'further on' };
export const nameOf = (kind: Kind): string => NAMES[kind] ?? kind;

const isRead = (kind: Kind): boolean => kind !== 'passed' && kind !== 'more';

function cellsOf(run: Run): Run[] {
  if (width(run) > MAX_CELLS_PER_RUN || !isRead(run.kind)) return [run];
  return Array.from({ length: width(run) }, (_, at) => ({
    ...run,
    fromSeq: run.fromSeq + at,
    toSeq: run.fromSeq + at,
  }));
}

function Cell({ cell, onPick }: { cell: Run; onPick?: () => void }): VNode {
  const label = `${seqs(cell)}: ${nameOf(cell.kind)}`;
  return (
    <li>
      {onPick ? (
        <button type="button" class={`seq ${cell.kind}`} title={label} aria-label={label} onClick={onPick}>
          {range(cell)}
        </button>
      ) : (
        <span class={`seq ${cell.kind}`} title={label} aria-label={label} role="img">
          {range(cell)}
        </span>
      )}
    </li>
  );
}

interface Props {
  runs: Run[];
  cursor: number;
  onPick?: (run: Run) => void;
}

/** A conversation's seqs from left to right, with a mark where the cursor stands. */
export function Strip({ runs, cursor, onPick }: Props): VNode {
  const cells = (side: Run[]): VNode[] =>
    side.flatMap((run) =>
      cellsOf(run).map((cell) => (
        <Cell key={cell.fromSeq} cell={cell} onPick={onPick && isRead(run.kind) ? () => onPick(run) : undefined} />
      )),
    );
  return (
    <ol class="strip" aria-label="Seqs">
      {[
        ...cells(runs.filter((run) => run.fromSeq <= cursor)),
        <li key="cursor" class="cursor">
          <span>cursor</span>
        </li>,
        ...cells(runs.filter((run) => run.fromSeq > cursor)),
      ]}
    </ol>
  );
}

export function Legend({ runs }: { runs: Run[] }): VNode {
  const kinds = [...new Set(runs.map(({ kind }) => kind))].filter(isRead);
  return (
    <ul class="legend" aria-label="Legend">
      {kinds.map((kind) => (
        <li key={kind}>
          <span class={`seq ${kind}`} />
          {nameOf(kind)}
        </li>
      ))}
    </ul>
  );
}
