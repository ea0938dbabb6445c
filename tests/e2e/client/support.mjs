// What the tests of the TypeScript client and its example share.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { Webhook } from 'standardwebhooks';
import { Inorder } from '../../../package/src/index.ts';
import { SIGNING_SECRET, TOKENS } from '../support/index.mjs';
import { ROOT } from '../support/project.mjs';

export { ROOT };

export const clientOf = (inorder, options) => new Inorder({ url: inorder.url, token: TOKENS.admin, ...options });

/** A client whose requests go through `meddle(path, forward)`, which can drop or fake what it likes. */
export function meddledClientOf(inorder, meddle, options) {
  const binding = {
    fetch(url, init) {
      const { pathname, search } = new URL(url);
      return meddle(pathname, () => fetch(inorder.url + pathname + search, init), init);
    },
  };
  return new Inorder({ binding, token: TOKENS.admin, ...options });
}

/** The headers with which inorder would post this body. */
export function signed(body, { secret = SIGNING_SECRET, at = new Date() } = {}) {
  return {
    'Webhook-Id': 't1',
    'Webhook-Timestamp': String(Math.floor(at / 1000)),
    'Webhook-Signature': new Webhook(secret).sign('t1', at, body),
  };
}

/** One module with no imports. Without `platform: 'node'`, an import from Node fails the build. */
export async function bundle(entry, options) {
  const settings = { entryPoints: [entry], bundle: true, format: 'esm', write: false, logLevel: 'silent' };
  return (await build({ ...settings, ...options })).outputFiles[0].text;
}

/** Options for the harness's `workers`. */
export async function workerFrom(name, entry, options) {
  const modules = [{ type: 'ESModule', path: path.join(ROOT, `${name}.js`), contents: await bundle(entry) }];
  return { name, compatibilityDate: '2026-12-01', modulesRoot: ROOT, modules, ...options };
}

/** A loopback server. `respond` gets `{method, url, headers, body}` and returns a `Response`. */
export async function serve(respond) {
  const server = http.createServer(async (request, response) => {
    const { method, url, headers } = request;
    const answer = await respond({ method, url, headers, body: await text(request) });
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export async function run(command, args, options) {
  try {
    return (await promisify(execFile)(command, args, { timeout: 120_000, ...options })).stdout;
  } catch (error) {
    throw new Error(`${error.message}${error.stdout}`);
  }
}

/** Starts a Node program that runs until it is stopped. */
export function launch(args, { cwd, env }) {
  const child = spawn(process.execPath, args, { cwd, env });
  const closed = once(child, 'close');
  const program = {
    output: '',
    /** Gives the exit code. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (program.output += chunk));
  return program;
}

/**
 * Copies what the package is made from to a directory outside the checkout, so that tests can
 * build it side by side. Its tools are the checkout's. The caller removes it.
 */
export function copyCheckout(...more) {
  const checkout = path.join(fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-client-')), 'inorder');
  const filter = (source) => !/[/\\](node_modules|dist|\.wrangler|\.dev\.vars|.*\.tgz)$/.test(source);
  for (const name of ['package', 'build', 'migrations', 'LICENSE-APACHE', 'LICENSE-MIT', ...more]) {
    fs.cpSync(path.join(ROOT, name), path.join(checkout, name), { recursive: true, filter });
  }
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(checkout, 'node_modules'));
  return checkout;
}

/** The environment for a documented command: this Node first, and npm quiet and from its cache. */
export const SHELL_ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package)/.test(name)),
  ),
  PATH: `${path.dirname(process.execPath)}${path.delimiter}${process.env.PATH}`,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};
