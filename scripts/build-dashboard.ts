// Bundles src/dashboard/ into src/dashboard/dist/. The output is committed, so that cargo needs no Node.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');
const SOURCE = join(ROOT, 'src/dashboard');
export const DIST = join(SOURCE, 'dist');

async function licenceNotice(packages: string[]): Promise<string> {
  const notices = packages.map(async (name) => {
    const licence = await readFile(join(ROOT, 'node_modules', name, 'LICENSE'), 'utf8');
    return `/*! Includes ${name}.\n\n${licence.trim()}\n*/`;
  });
  return (await Promise.all(notices)).join('\n');
}

/** The text of each file of dist/, by name. */
export async function bundleDashboard(): Promise<Map<string, string>> {
  const { outputFiles } = await build({
    absWorkingDir: SOURCE,
    entryPoints: [
      { in: 'main.tsx', out: 'app' },
      { in: 'styles/index.css', out: 'app' },
    ],
    outdir: DIST,
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    footer: {
      js: await licenceNotice(['preact', '@preact/signals', '@preact/signals-core', 'uplot']),
      css: await licenceNotice(['uplot']),
    },
  });
  const files = new Map(outputFiles.map(({ path, text }) => [path.slice(DIST.length + 1), text]));
  for (const name of ['index.html', 'icon.svg']) {
    files.set(name, await readFile(join(SOURCE, name), 'utf8'));
  }
  return files;
}

if (import.meta.main) {
  await mkdir(DIST, { recursive: true });
  for (const [name, text] of await bundleDashboard()) {
    await writeFile(join(DIST, name), text);
    console.log(`src/dashboard/dist/${name}: ${Buffer.byteLength(text)} bytes`);
  }
}
