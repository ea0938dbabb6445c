// Runs a page's `wrangler dev`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { ROOT } from '../support/project.mjs';
import { until } from '../support/util.mjs';
import { SHELL_ENV } from './dependant.mjs';

/** Serves a Rust project with the checkout's Wrangler. Gives the host. */
export async function serve(t, commands, cwd) {
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(cwd, 'node_modules'));
  const env = { ...SHELL_ENV, XDG_CONFIG_HOME: path.join(cwd, '.config'), NO_COLOR: '1' };
  return (await wranglerDev(t, commands, { cwd, env })).host;
}

/** Runs `commands`, of which the last is `wrangler dev` or `vite dev`, on a free port until the test ends or it is killed. */
export async function wranglerDev(t, commands, { cwd, env }) {
  const where = commands.includes('vite dev') ? '--host 127.0.0.1' : '--ip 127.0.0.1 --inspector-port 0';
  const script = `${commands.trimEnd()} ${where} --port 0`;
  const child = spawn('sh', ['-ec', script], { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  /** Sends SIGKILL to Wrangler and its workerd. */
  async function kill() {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    await closed;
  }
  t.after(kill);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const host = () => {
    assert.equal(child.exitCode, null, output);
    return output.match(/(?:Ready on|Local:) +http:\/\/([^\s/]+)/)?.[1];
  };
  return { host: await until(host, { timeoutMs: 300_000, what: { toString: () => output } }), kill };
}
