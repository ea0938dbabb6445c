import type { VNode } from 'preact';
import type { Database, Stats } from '../../api/types.ts';
import { bytes, count } from '../../format.ts';
import { Badge } from '../../ui/Badge.tsx';
import { Section } from '../../ui/Layout.tsx';
import { type Column, Table } from '../../ui/Table.tsx';

function faultOf({ healthy, bytes }: Database): string | null {
  if (healthy) return null;
  return bytes === null ? 'It does not answer.' : 'It is full, or cannot be written to.';
}

const COLUMNS: Column<Database>[] = [
  { title: 'Binding', kind: 'name', cell: (row) => <code>{row.binding}</code> },
  { title: 'Health', kind: 'state', cell: (row) => <Badge word={row.healthy ? 'healthy' : 'unhealthy'} /> },
  { title: 'Fault', kind: 'text', cell: faultOf },
  { title: 'Size', kind: 'fact', cell: (row) => (row.bytes === null ? '–' : bytes(row.bytes)) },
  { title: 'Backlog', kind: 'fact', cell: (row) => (row.backlog === null ? '–' : count(row.backlog)) },
];

export function Databases({ databases }: Stats): VNode | null {
  if (databases.length < 2) return null;
  return (
    <Section title="Databases">
      <div class="card">
        <Table rows={databases} rowKey={(row) => row.binding} columns={COLUMNS} />
      </div>
    </Section>
  );
}
