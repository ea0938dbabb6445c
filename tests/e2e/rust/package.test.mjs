// New projects outside the checkout follow docs/rust.md, and run the main job.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';
import { assertSession } from '../support/docs.mjs';
import { assertProblem, startInorder, until } from '../support/index.mjs';
import { buildDependant, codeBlock, usingCache } from './dependant.mjs';
import { serve } from './wrangler.mjs';

const SOURCE = codeBlock('// src/lib.rs');
const EXPORT_LINE = /^inorder::export!.*\n/m;

/** What the Wasm exports, less wasm-bindgen's and the runtime's own. */
function exportsOf({ dir }) {
  const wasm = new WebAssembly.Module(fs.readFileSync(path.join(dir, 'build/index_bg.wasm')));
  const names = WebAssembly.Module.exports(wasm).map(({ name }) => name);
  return names.filter((name) => /^(fetch|queue|scheduled|inorder[a-z]+_\w*)$/.test(name)).sort();
}

const ALL_EXPORTS = [
  'fetch',
  'inorderdispatcher_alarm',
  'inorderdispatcher_fetch',
  'inorderdispatcher_new',
  'inorderrunner_fetch',
  'inorderrunner_new',
  'queue',
  'scheduled',
];

/** Declares the tests that hold however the Worker is wired. Gives a function that gives the project. */
function testDependant(recipe) {
  let project;
  before(async () => {
    project = await buildDependant(recipe);
  });
  after(() => project?.remove());

  async function start(t, settings) {
    const inorder = await startInorder({ ...project.options, settings });
    t.after(() => inorder.stop());
    return inorder;
  }

  test('exports the three events and the two objects', () => assert.deepEqual(exportsOf(project), ALL_EXPORTS));

  test('appends, reorders what the queue brings, and handles each message once', async (t) => {
    const inorder = await start(t);
    const transcript = async (room) => (await inorder.api.get(`/rooms/${room}`)).text;
    for (const word of ['one', 'two']) await inorder.api.act('/rooms/here', word);
    await inorder.api.append('here', 'three');
    await inorder.reaches('here', { appliedSeq: 3 });
    assert.equal(await transcript('here'), 'one two three');

    const envelopes = (...seqs) => seqs.map((seq) => ({ conversationId: 'afar', seq, body: `m${seq}` }));
    await inorder.queue.sendAll(envelopes(4, 2, 3, 2));
    await inorder.reaches('afar', { state: 'buffering', backlog: 3 });
    assert.equal(await transcript('afar'), '');
    await inorder.queue.sendAll(envelopes(1, 4, 5));
    await inorder.reaches('afar', { appliedSeq: 5 });
    assert.equal(await transcript('afar'), 'm1 m2 m3 m4 m5');
  });

  test('keeps a bad queue message as a reject, and serves the API with its tokens', async (t) => {
    const inorder = await start(t);
    await inorder.queue.send('not JSON', { contentType: 'text' });
    assert.equal((await inorder.listed('/v1/rejects'))[0].payload, 'not JSON');
    assertProblem(await inorder.api.as().get('/v1/rejects'), 401, 'unauthorized');
  });

  test("a route's error is logged, and answered with a bare 500", async (t) => {
    const inorder = await start(t);
    const { status, text } = await inorder.api.post('/rooms/here', 'x'.repeat(120_001));
    assert.deepEqual([status, text.toLowerCase()], [500, 'internal server error']);
    await until(() => inorder.logLines.some((line) => line.includes('`body`')));
  });

  test('the cron event alone starts a dispatcher that has lost its alarm', async (t) => {
    const inorder = await start(t, { CONCURRENCY: 'none, so that nothing is dispatched' });
    await inorder.api.append('here', 'waiting');
    await inorder.kill();
    inorder.wipeObjects();
    await inorder.restart({ CONCURRENCY: undefined });
    assert.deepEqual(await inorder.sql('SELECT * FROM rooms'), []);
    const worker = await inorder.miniflare.getWorker('inorder');
    assert.equal((await worker.scheduled()).outcome, 'ok');
    await until(async () => (await inorder.sql('SELECT * FROM rooms')).length === 1);
  });

  return () => project;
}

describe('from a git URL, with export!', () => {
  const project = testDependant({ source: SOURCE });

  test('the commands print what the page says, under wrangler dev', async (t) => {
    const { dir } = project();
    const host = await usingCache(dir, () => serve(t, codeBlock('npx wrangler dev'), dir));
    await assertSession(codeBlock('$ curl'), host);
    const access = await fetch(`http://${host}/v1/access`, { headers: { authorization: 'Bearer dev' } });
    assert.equal((await access.json()).delivery, 'rust');
  });
});

describe("from cargo package, with events of its own and worker's http feature", () => {
  testDependant({
    source: SOURCE.replace(EXPORT_LINE, codeBlock('export_objects!')),
    install: codeBlock('cargo package') + codeBlock('--features http'),
  });
});

test('a stream in Rust applies a shuffled queue, emits once, and is rebuilt', async (t) => {
  const project = await buildDependant({ source: SOURCE.replace(EXPORT_LINE, codeBlock('streams = streams')) });
  t.after(project.remove);
  const inorder = await startInorder({ ...project.options, queues: ['chat-lines'] });
  t.after(() => inorder.stop());
  const rooms = async () =>
    (await inorder.sql('SELECT * FROM rooms ORDER BY id')).map((room) => room.transcript).join();

  const lines = [3, 1, 3, 2].map((number) => ({ room: 'lobby', number, text: `m${number}` }));
  await inorder.queueNamed('chat-lines').sendAll(lines);
  await until(async () => (await rooms()) === 'm1 m2 m3,M1 M2 M3');

  await inorder.sql("UPDATE rooms SET transcript = 'spoilt' WHERE id = 'lobby'");
  await inorder.api.act('/v1/streams/lines/rebuild');
  await until(async () => (await rooms()) === 'm1 m2 m3,M1 M2 M3');
});

test('a dependant that calls no macro exports only its own event', async (t) => {
  const ownEvent = `
    #[worker::event(fetch)]
    async fn fetch(request: Request, env: Env, context: Context) -> Result<Response> {
        routes(request, env, context).await
    }`;
  const project = await buildDependant({ source: SOURCE.replace(EXPORT_LINE, ownEvent) });
  t.after(project.remove);
  assert.deepEqual(exportsOf(project), ['fetch']);
});
