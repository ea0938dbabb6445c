// The manual says what the product does.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { assertSession, codeBlocks, readPage } from './support/docs.mjs';
import { startInorder } from './support/index.mjs';
import { ROOT } from './support/project.mjs';

for (const page of ['README.md', 'docs/api.md', 'docs/ordering.md', 'docs/turns.md', 'docs/writers.md']) {
  test(`the commands in ${page} print what it shows`, async (t) => {
    const inorder = await startInorder({ delivery: 'pull', settings: { API_TOKEN: 'dev' } });
    t.after(() => inorder.stop());
    await assertSession(codeBlocks(page, 'console').join(''), new URL(inorder.url).host);
  });
}

for (const [page, source, pattern] of [
  ['docs/settings.md', 'src/model/settings.rs', /\("([A-Z_]{3,})"/g],
  ['docs/api.md', 'src/model/problem.rs', /\d{3} "(?!statement_failed)(\w+)",/g],
]) {
  test(`${page} has every name in ${source}`, () => {
    const names = [...readPage(source).matchAll(pattern)].map((match) => match[1]);
    assert.ok(names.length > 20);
    const unmentioned = names.filter((name) => !readPage(page).includes(`\`${name}\``));
    assert.deepEqual(unmentioned, []);
  });
}

test('every link between pages leads to a file and a heading', () => {
  const anchorsOf = (page) =>
    [...readPage(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const pages = fs.globSync(['*.md', '{docs,bench,client}/*.md', 'examples/*/*.md'], { cwd: ROOT });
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
