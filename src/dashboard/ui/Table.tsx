import type { ComponentChildren, VNode } from 'preact';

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
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey(row)}>
            {shown.map(({ title, kind, cell }) => (
              <td key={title} class={kind} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
