// Writes the parts of the TypeScript client that have their source on the Rust side.
// With --check it writes nothing, and fails if a committed file is stale.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { compile } from 'json-schema-to-typescript';

const root = join(import.meta.dirname, '..');
const read = (path: string): string => readFileSync(join(root, path), 'utf8');
const banner = (source: string): string => `// Generated from ${source} by scripts/generate-client.ts. Do not edit.`;

async function apiTypes(): Promise<string> {
  const source = 'src/api/openapi.json';
  const text = read(source).replaceAll('#/components/schemas/', '#/$defs/');
  const schemas: Record<string, object> = JSON.parse(text).components.schemas;
  // The compiler wants one root, so it gets a union of every schema.
  const anyOf = Object.keys(schemas).map((name) => ({ $ref: `#/$defs/${name}` }));
  const types = await compile({ anyOf, $defs: schemas }, 'Schema', {
    additionalProperties: false,
    bannerComment: banner(source),
    ignoreMinAndMaxItems: true,
    style: { printWidth: 100 },
  });
  // It takes a schema with no type for an object, where JSON Schema means any value.
  return types.replace(/\{\s+\[k: string\]: unknown( \| undefined)?;\s+\}/g, 'unknown');
}

/** A function for each statement, from its named values to D1's text and numbered values. */
function producerSql(): string {
  const folder = 'src/producer/sql';
  const files = readdirSync(join(root, folder)).filter((file) => /^(stamp|relay)_.*\.sql$/.test(file));
  const functions = files.sort().map((file) => {
    const code = read(`${folder}/${file}`)
      .replace(/ *--.*/g, '')
      .trim();
    const names = [...new Set(code.match(/(?<=:)[a-z_]+/g))];
    const sql = code.replace(/:([a-z_]+)/g, (_, name: string) => `?${names.indexOf(name) + 1}`);
    const name = file.replace('.sql', '').replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    const type = `Record<${names.map((name) => `"${name}"`).join(' | ')}, string | number>`;
    return [
      `export const ${name} = (values: ${type}): Query => ({`,
      `  sql: \`${sql.replace(/[\\`]|\$\{/g, '\\$&')}\`,`,
      `  values: [${names.map((name) => `values.${name}`).join(', ')}],`,
      '});',
    ].join('\n');
  });
  return `${[banner(folder), 'import type { Query } from "../d1/database.ts";', ...functions].join('\n\n')}\n`;
}

const files = new Map([
  ['client/src/generated/api.ts', await apiTypes()],
  ['client/src/generated/sql.ts', producerSql()],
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
