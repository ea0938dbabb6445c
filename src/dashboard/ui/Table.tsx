import type { ComponentChildren, VNode } from 'preact';
import { useSteady, VACANT } from './steady.ts';

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Decides the width, and where the cell goes when a phone stacks the row. */
  kind: 'name' | 'state' | 'text' | 'fact' | 'actions';
}

interface Props<Row> {
  columns: (Column<Row> | false)[];
  rows: Row[];
  rowKey: (row: Row) => string;
}

export function Table<Row>({ columns, rows, rowKey }: Props<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  const { slots, handlers } = useSteady(rows, rowKey);
  return (
    <table>
      <thead>
        <tr>
          {shown.map(({ title, kind }) => (
            <th key={title} scope="col" class={kind}>
              <span class={kind === 'actions' ? 'unseen' : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody {...handlers}>
        {slots.map(({ key, row, height }) =>
          row ? (
            <tr key={key}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ) : (
            <tr key={`vacant ${key}`} class="vacant" style={{ height: `${height}px` }}>
              <td colSpan={shown.length}>{VACANT}</td>
            </tr>
          ),
        )}
      </tbody>
    </table>
  );
}
