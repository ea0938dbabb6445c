// Reads and runs what the docs show.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './project.mjs';
import { until } from './util.mjs';

export const readPage = (page) => fs.readFileSync(path.join(ROOT, page), 'utf8');

/** The fenced blocks of a Markdown file, in one language or in any. */
export function codeBlocks(page, language) {
  const blocks = [...readPage(page).matchAll(/^```(\w*)\n(.*?)^```$/gms)];
  return blocks.filter((block) => !language || block[1] === language).map((block) => block[2]);
}

/**
 * Checks that each `$ command` prints the line below it, where `…` stands for any text. A read is
 * repeated until the handler has caught up. `$ID` and `$TOKEN` are the latest that were printed.
 */
export async function assertSession(session, host) {
  const exchanges = [...session.matchAll(/^\$ ((?:.*\\\n)*.*)\n(.*)$/gm)];
  assert.notEqual(exchanges.length, 0);
  const env = { ...process.env, no_proxy: '*' };
  for (const [, command, shown] of exchanges) {
    const literals = shown.split('…').map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    const expected = new RegExp(`^${literals.join('.*')}$`);
    let output;
    const matches = async () => {
      output = (await promisify(execFile)('sh', ['-ec', command.replace('localhost:8787', host)], { env })).stdout;
      return expected.test(output);
    };
    const what = { toString: () => `${shown} from ${command}, which printed ${output}` };
    if (command.includes(' -d ')) assert.ok(await matches(), `Expected ${what}`);
    else await until(matches, { what });
    for (const [, name, value] of output.matchAll(/"(id|token)":"(.*?)"/g)) env[name.toUpperCase()] = value;
  }
}
