// `npm start`, as a newcomer meets it.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { until } from '../support/util.mjs';

const ROOT = path.resolve(import.meta.dirname, '../../..');
const stateDir = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-start-'));
const started = [];
let port;
let first;

async function listen(onPort = 0) {
  const server = http.createServer((_, response) => response.end('something else'));
  await once(server.listen(onPort, '127.0.0.1'), 'listening');
  return server;
}

/** Runs in a process group of its own, as a terminal would run it. */
function npmStart(onPort) {
  const child = spawn('npm', ['start', '--', '--port', String(onPort), '--state', stateDir], {
    cwd: ROOT,
    detached: true,
    env: { ...process.env, FORCE_COLOR: '0' },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const run = {
    output: '',
    ended: false,
    // The pipes close only when every process that holds them has gone.
    closed: once(child, 'close').then(([code]) => {
      run.ended = true;
      return code;
    }),
    async prints(text) {
      await until(() => run.ended || run.output.includes(text), { timeoutMs: 300_000, what: text });
      assert.ok(run.output.includes(text), run.output);
    },
    /** The seqs in the left (0) or right (1) column for a conversation. */
    column(side, conversationId) {
      const cells = run.output.split('\n').flatMap((line) => (line.includes('│') ? [line.split('│')[side]] : []));
      return cells.flatMap((cell) => cell.match(`${conversationId} #(\\d+) "`)?.[1] ?? []).map(Number);
    },
    pressControlC: () => process.kill(-child.pid, 'SIGINT'),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      run.output += text;
    });
  }
  started.push(run);
  return run;
}

async function read(route) {
  const response = await fetch(`http://127.0.0.1:${port}${route}`, { headers: { authorization: 'Bearer dev' } });
  assert.equal(response.status, 200);
  return response.json();
}

function sendThePrintedCurlLine(run) {
  const [line] = run.output.match(/curl .*/);
  return JSON.parse(execFileSync('sh', ['-c', `${line} --silent --noproxy '*'`], { encoding: 'utf8' }));
}

before(async () => {
  const server = await listen();
  port = server.address().port;
  await once(server.close(), 'close');
  first = npmStart(port);
  await first.prints('Ctrl-C');
});

after(async () => {
  for (const run of started.filter(({ ended }) => !ended)) run.pressControlC();
  await Promise.all(started.map(({ closed }) => closed));
  fs.rmSync(stateDir, { recursive: true });
});

test('shows arrival order beside applied order, and the gap', () => {
  assert.deepEqual(first.column(0, 'chat-1'), [1, 2, 3]);
  assert.deepEqual(first.column(1, 'chat-1'), [1, 2, 3]);
  assert.deepEqual(first.column(0, 'order-1'), [2, 1, 4, 3, 3, 7, 6, 8]);
  assert.deepEqual(first.column(1, 'order-1'), [1, 2, 3, 4, 6, 7, 8]);
  assert.match(first.output, /order-1 #5 GAP flagged/);
  assert.match(first.output, /applied {2}1 2 3 4 6 7 8\n\s+flagged {2}5 /);
});

test("links to a signed-in dashboard, which has the sample's gap to show", async () => {
  const [link] = first.output.match(/http:\S+#token=dev/);
  assert.equal(link, `http://127.0.0.1:${port}/#token=dev`);
  assert.match((await fetch(link)).headers.get('content-type'), /text\/html/);
  const { items } = await read('/v1/gaps');
  assert.deepEqual(
    items.map(({ conversationId, fromSeq, toSeq, status }) => ({ conversationId, fromSeq, toSeq, status })),
    [{ conversationId: 'order-1', fromSeq: 5, toSeq: 5, status: 'skipped' }],
  );
});

test('shows a dropped message fetched back from the producer Worker', async () => {
  assert.deepEqual(first.column(0, 'parcel-1'), [1, 3]);
  assert.deepEqual(first.column(1, 'parcel-1'), [1, 2, 3]);
  assert.match(first.output, /applied {2}1 2 3\n\s+fetched {2}2 /);
  await until(async () => (await read('/v1/stats')).totals.repaired === 1);
});

async function assertTheCurlLineWorks(run) {
  const { seq, ...receipt } = sendThePrintedCurlLine(run);
  assert.deepEqual(receipt, { conversationId: 'me', status: 'stored' });
  await first.prints(`me #${seq} "hello"`);
}

test('the curl line works, and the handler prints its message', () => assertTheCurlLineWorks(first));

test('a second start says where the first is, and leaves it running', async () => {
  const second = npmStart(port);
  assert.equal(await second.closed, 0, second.output);
  assert.match(second.output, /already running/);
  await assertTheCurlLineWorks(second);
});

test('Ctrl-C frees the port, and a restart keeps the data and plays the sample in new conversations', async () => {
  const { seq } = sendThePrintedCurlLine(first);
  await first.prints(`me #${seq} "hello"`);
  first.pressControlC();
  await first.closed;
  assert.match(first.output, /Stopped\.\n$/);
  await until(async () => (await listen(port).catch(() => undefined))?.close());

  const again = npmStart(port);
  await again.prints('Ctrl-C');
  assert.deepEqual(again.column(1, 'chat-2'), [1, 2, 3]);
  assert.deepEqual(again.column(1, 'parcel-2'), [1, 2, 3]);
  assert.deepEqual(again.column(1, 'order-2'), [1, 2, 3, 4, 6, 7, 8]);
  assert.deepEqual(again.column(1, 'order-1'), []);
  assert.equal(sendThePrintedCurlLine(again).seq, seq + 1);
  assert.deepEqual((await read('/v1/rejects')).items, []);
});

test('a port that another program holds is named, with a way out', async (t) => {
  const other = await listen();
  t.after(() => other.close());
  const run = npmStart(other.address().port);
  assert.equal(await run.closed, 1);
  assert.match(run.output, /is taken by another program\. Choose another: npm start -- --port/);
});
