// Writes the parts of the TypeScript client that have their source on the Rust side.
// With --check it writes nothing, and fails if a committed file is stale.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { compile } from 'json-schema-to-typescript';

const root = join(import.meta.dirname, '..');
const read = (path: string): string => readFileSync(join(root, path), 'utf8');
const banner = (source: string): string => `// Generated from ${source} by scripts/generate-client.ts. Do not edit.`;

const OPENAPI = 'src/api/openapi.json';

async function apiTypes(): Promise<string> {
  const text = read(OPENAPI).replaceAll('#/components/schemas/', '#/$defs/');
  const schemas: Record<string, object> = JSON.parse(text).components.schemas;
  // The compiler wants one root, so it gets a union of every schema.
  const anyOf = Object.keys(schemas).map((name) => ({ $ref: `#/$defs/${name}` }));
  const types = await compile({ anyOf, $defs: schemas }, 'Schema', {
    additionalProperties: false,
    bannerComment: banner(OPENAPI),
    ignoreMinAndMaxItems: true,
    style: { printWidth: 100 },
  });
  // It takes a schema with no type for an object, where JSON Schema means any value.
  return types.replace(/\{\s+\[k: string\]: unknown( \| undefined)?;\s+\}/g, 'unknown');
}

function limits(): string {
  const values: Record<string, number> = JSON.parse(read(OPENAPI))['x-limits'];
  const lines = Object.entries(values).map(([name, value]) => `export const ${name} = ${value};\n`);
  return `${banner(OPENAPI)}\n\n${lines.join('')}`;
}

/** The statements of `inorder/d1`. They must run on a database that has only the first migration. */
const PRODUCER_STATEMENTS = [
  'relay_heads',
  'relay_heads_sent',
  'relay_sent',
  'relay_unsent',
  'stamp_conversations',
  'stamp_guard',
  'stamp_messages',
];

/** The SQL under each `-- name:` or `-- part:` line of `files`, without comments. */
function namedStatements(files: string[]): Map<string, string> {
  const sections = files.flatMap((file) => read(file).split(/^(?=-- (?:name|part):)/m));
  return new Map(
    sections.map((section) => {
      const code = section.replace(/^ *--.*\n| *--.*/gm, '').trim();
      return [/^-- \w+: (\w+)/.exec(section)?.[1] ?? '', code.replace(/;$/, '')];
    }),
  );
}

/** The named SQL with its `{{parts}}` put in, as src/store/build.rs does it. */
function expand(name: string, statements: Map<string, string>): string {
  const code = statements.get(name);
  if (code === undefined) throw new Error(`No SQL is named ${name}.`);
  return code.replace(/\{\{(\w+)(?:\((.*?)\))?\}\}/g, (_, part: string, list = '') =>
    expand(part, statements).replace(/\$(\d)/g, (_, place: string) => list.split(',')[Number(place) - 1].trim()),
  );
}

/** A function for each statement, from its named values to D1's text and numbered values. */
function producerSql(): string {
  const sources = ['src/log/log.sql', 'src/outbox/outbox.sql'];
  const statements = namedStatements(sources);
  const functions = PRODUCER_STATEMENTS.map((statement) => {
    // Where the Worker's statement needs a later migration, the client has one of its own.
    const code = expand(statements.has(`client_${statement}`) ? `client_${statement}` : statement, statements);
    const names = [...new Set(code.match(/(?<=:)[a-z_]+/g))];
    const sql = code.replace(/:([a-z_]+)/g, (_, name: string) => `?${names.indexOf(name) + 1}`);
    const name = statement.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    const type = `Record<${names.map((name) => `"${name}"`).join(' | ')}, string | number>`;
    return [
      `export const ${name} = (values: ${type}): Query => ({`,
      `  sql: \`${sql.replace(/[\\`]|\$\{/g, '\\$&')}\`,`,
      `  values: [${names.map((name) => `values.${name}`).join(', ')}],`,
      '});',
    ].join('\n');
  });
  return `${[banner(sources.join(' and ')), 'import type { Query } from "../d1/database.ts";', ...functions].join('\n\n')}\n`;
}

const files = new Map([
  ['package/src/generated/api.ts', await apiTypes()],
  ['package/src/generated/limits.ts', limits()],
  ['package/src/generated/sql.ts', producerSql()],
]);

for (const [path, text] of files) {
  if (existsSync(join(root, path)) && read(path) === text) continue;
  if (process.argv.includes('--check')) {
    console.error(`${path} is stale. Run: npm run generate:client`);
    process.exitCode = 1;
  } else {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}
