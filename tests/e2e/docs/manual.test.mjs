// The manual says what the product does. tests/native/manual.rs checks its settings, limits and function names.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { which } from '../../../scripts/lib/shell.mjs';
import { assertSession, codeBlocks, readPage } from '../support/docs.mjs';
import { startInorderFor } from '../support/index.mjs';
import { ROOT } from '../support/project.mjs';

/** As `npm run dev` serves it. */
const startDev = (t, settings) => startInorderFor(t, { delivery: 'pull', settings: { API_TOKEN: 'dev', ...settings } });
const follow = (page, inorder) => assertSession(codeBlocks(page, 'console').join(''), new URL(inorder.url).host);
const streamsOf = (page) => ({ INORDER_STREAMS: codeBlocks(page, 'json')[0] });

/** Each page, with the settings that it tells its reader to use. */
const SESSIONS = {
  'README.md': {},
  'docs/api.md': {},
  'docs/erasing.md': {},
  'docs/ordering.md': {},
  'docs/secrets.md': { API_TOKEN: 'new,old' },
  'docs/standalone.md': {},
  'docs/streams.md': streamsOf('docs/streams.md'),
  'docs/writers.md': {},
};

for (const [page, settings] of Object.entries(SESSIONS)) {
  test(`the commands in ${page} print what it shows`, async (t) => follow(page, await startDev(t, settings)));
}

test('a second database shows in the stats as docs/scaling.md says', async (t) => {
  const [, INORDER_DATABASES] = codeBlocks('docs/scaling.md', 'toml')[0].match(/INORDER_DATABASES = "(.*)"/);
  const settings = { API_TOKEN: 'dev', INORDER_DATABASES };
  await follow('docs/scaling.md', await startInorderFor(t, { databases: 2, settings }));
});

test('the Python worker answers a message', { skip: !which('python3') && 'there is no python3' }, async (t) => {
  const inorder = await startDev(t);
  const env = { ...process.env, INORDER_URL: inorder.url, INORDER_TOKEN: 'dev', no_proxy: '*' };
  const [program] = codeBlocks('docs/python.md', 'python');
  const worker = spawn('python3', ['-c', program], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  t.after(() => worker.kill());
  await follow('docs/python.md', inorder);
});

test('every route, error code and state in /openapi.json is in the manual', async (t) => {
  const inorder = await startDev(t);
  const { paths, components } = await (await fetch(`${inorder.url}/openapi.json`)).json();
  const { ProblemCode, ConversationState } = components.schemas;
  const api = readPage('docs/api.md');
  const names = [...ProblemCode.enum, ...ConversationState.enum];
  assert.ok(names.length > 30);
  assert.deepEqual(
    names.filter((name) => !api.includes(`\`${name}\``)),
    [],
  );

  // These pages leave out the start that the routes of a turn, or of a lock, have in common.
  const manual = ['api', 'remote-handlers', 'writers', 'deploy'].map((name) => readPage(`docs/${name}.md`)).join('');
  const shortened = (route) => route.replace(/^\/v1\/turns\/(?=\{id\}\/)|^\/v1\/conversations\/\{id\}(?=\/lock)/, '');
  assert.deepEqual(
    Object.keys(paths).filter((route) => !manual.includes(shortened(route))),
    [],
  );
});

test('every link between pages leads to a file and a heading', () => {
  const anchorsOf = (page) =>
    [...readPage(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const pages = fs.globSync(['*.md', '{docs,bench,package}/*.md', 'examples/*/*.md'], { cwd: ROOT });
  const links = pages.flatMap((page) =>
    [...readPage(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? path.join(path.dirname(page), file) : page,
      anchor,
    })),
  );
  assert.ok(links.length > 50);
  const works = ({ target, anchor }) =>
    fs.existsSync(path.join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
  assert.deepEqual(
    links.filter((link) => !works(link)),
    [],
  );
});

test('the README leads to every page', () => {
  const pages = fs.globSync('docs/*.md', { cwd: ROOT });
  assert.deepEqual(
    pages.filter((page) => !readPage('README.md').includes(`](${page})`)),
    [],
  );
});
