import { Fragment, type VNode } from 'preact';
import { useSteady, VACANT } from './steady.ts';

interface Props<Row> {
  rows: Row[];
  /** Draws one `li`. */
  children: (row: Row) => VNode;
}

/** A live list whose rows are too varied for a table. */
export function List<Row extends { id: string }>({ rows, children }: Props<Row>): VNode {
  const { slots, handlers } = useSteady(rows, (row) => row.id);
  return (
    <ul class="list" {...handlers}>
      {slots.map(({ key, row, height }) => (
        <Fragment key={key}>
          {row ? (
            children(row)
          ) : (
            <li class="vacant" style={{ height: `${height}px` }}>
              {VACANT}
            </li>
          )}
        </Fragment>
      ))}
    </ul>
  );
}
