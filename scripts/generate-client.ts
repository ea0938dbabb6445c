// Writes the TypeScript client's types and limits from the OpenAPI document.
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

const files = new Map([
  ['package/src/generated/api.ts', await apiTypes()],
  ['package/src/generated/limits.ts', limits()],
]);

for (const [path, text] of files) {
  if (existsSync(join(root, path)) && read(path) === text) continue;
  if (process.argv.includes('--check')) {
    console.error(`${path} is stale. Run: npm run generate`);
    process.exitCode = 1;
  } else {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}
