// examples/rust-handler: the crate inside a Worker with routes, tables and a handler of its own.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, test } from 'node:test';
import { assertSession } from '../support/docs.mjs';
import { assertProblem, pathOf, range, startInorder, tally, until } from '../support/index.mjs';
import { ROOT } from '../support/project.mjs';
import { buildDependant, codeBlock, harnessOptions } from './dependant.mjs';
import { serve } from './wrangler.mjs';

const CRATE = 'examples/rust-handler';
// Built as the other dependants are, whose dependencies have been compiled already.
const sources = fs.globSync('src/*', { cwd: path.join(ROOT, CRATE) });
const read = (name) => [name, fs.readFileSync(path.join(ROOT, CRATE, name))];
const built = await buildDependant({ more: Object.fromEntries(sources.map(read)) });
after(built.remove);
const buildDir = built.options.buildDir;

const created = (title) => ({ type: 'task-created', title });
const updated = (title, addMinutes = 1) => ({ type: 'task-updated', title, addMinutes });

async function start(t, settings) {
  const inorder = await startInorder({ ...harnessOptions(path.join(ROOT, CRATE)), buildDir, probe: true, settings });
  t.after(() => inorder.stop());
  const visitor = inorder.api.as();
  const post = (id, event, key) => visitor.post(`/tasks/${id}`, event, { headers: key && { 'idempotency-key': key } });
  const task = async (id) => (await visitor.get(`/tasks/${id}`)).body;
  const count = async (table) => (await inorder.sql(`SELECT count(*) AS n FROM ${table}`))[0].n;
  return { inorder, post, task, count };
}

const faultIsHit = (inorder) => until(async () => (await inorder.probe.counts()).faultsInjected > 0);

test('the commands print what the README says, under wrangler dev', async (t) => {
  const copy = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-tasks-'));
  fs.cpSync(buildDir, path.join(copy, 'build'), { recursive: true });
  for (const name of ['wrangler.toml', 'migrations']) {
    fs.cpSync(path.join(ROOT, CRATE, name), path.join(copy, name), { recursive: true });
  }
  const [, inFolder] = codeBlock('wrangler dev', `${CRATE}/README.md`).split(`cd ${CRATE}\n`);
  try {
    await assertSession(codeBlock('$ curl', `${CRATE}/README.md`), await serve(t, inFolder, copy));
  } finally {
    t.after(() => fs.rmSync(copy, { recursive: true, maxRetries: 3 }));
  }
});

test('killed three times in mid-stream, it applies each event once and in order', async (t) => {
  const { inorder, post, task, count } = await start(t, {
    TURN_MAX_MESSAGES: '2',
    LEASE: '1s',
    SWEEP_INTERVAL: '200ms',
    RETRY_DELAYS: Array(20).fill('10ms').join(),
  });
  await inorder.sql('CREATE TABLE titles (id TEXT, title TEXT)');
  await inorder.sql(
    'CREATE TRIGGER note AFTER UPDATE ON tasks BEGIN INSERT INTO titles VALUES (new.id, new.title); END',
  );
  const ids = range(1, 6).map((n) => `task-${n}`);
  const titles = range(2, 40).map((seq) => `title ${seq}`);
  const events = [created('title 1'), ...titles.map((title) => updated(title))];

  const unsent = new Map(ids.map((id) => [id, [...events]]));
  /** Each task's writer stops at its first failure, and begins with that event the next time. */
  const write = async ([id, queue]) => {
    for (; queue.length > 0; queue.shift()) {
      const answer = await post(id, queue[0], queue[0].title).catch(() => undefined);
      if (!answer) return;
      assert.equal(answer.status, 202, answer.text);
    }
  };

  for (let kills = 0; kills < 3; kills++) {
    const before = await count('titles');
    // Some events are held back, so that the stream has not ended however fast the machine is.
    const held = [...unsent.values()].map((queue) => queue.splice(-10 * (3 - kills)));
    // A turn's writes have committed and its runner has not heard: the worst moment to die.
    await inorder.probe.inject('d1-commits-then-stalls', { match: 'UPDATE tasks', times: 1 });
    const writing = Promise.all([...unsent].map(write));
    await faultIsHit(inorder);
    await until(async () => (await count('titles')) >= before + 10);
    await inorder.kill();
    await writing;
    for (const queue of unsent.values()) queue.push(...held.shift());
    await inorder.restart();
  }
  await Promise.all([...unsent].map(write));

  for (const id of ids) {
    await inorder.reaches(id, { headSeq: 40, appliedSeq: 40 });
    assert.deepEqual(await task(id), { id, title: 'title 40', minutes: 39, revision: 40 });
    const applied = await inorder.sql('SELECT title FROM titles WHERE id = ? ORDER BY rowid', id);
    assert.deepEqual(
      applied.map(({ title }) => title),
      titles,
    );
  }
  assert.equal(await count('audit_log'), ids.length * events.length);
});

for (const fault of ['d1-fails', 'd1-commits-then-fails']) {
  test(`a turn whose batch meets ${fault} is applied once`, async (t) => {
    const { inorder, post, task } = await start(t, { RETRY_DELAYS: '10ms' });
    await inorder.probe.inject(fault, { match: 'UPDATE tasks', times: 1 });
    await post('t', created('first'));
    await post('t', updated('second', 10));
    await inorder.reaches('t', { appliedSeq: 2 });
    await post('t', updated('third', 1));
    await inorder.reaches('t', { appliedSeq: 3 });
    assert.equal((await inorder.probe.counts()).faultsInjected, 1);
    assert.deepEqual(await task('t'), { id: 't', title: 'third', minutes: 11, revision: 3 });
  });
}

test("one turn's bad SQL undoes that turn, and fails no other", async (t) => {
  const { inorder, task } = await start(t, { RETRY_DELAYS: '10ms' });
  const neighbours = range(1, 8).map((n) => `good-${n}`);
  // One batch, so that all these turns run at once. Creating a task twice breaks its primary key.
  await inorder.api.appendAll([
    ...[created('a'), updated('b'), created('c')].map((body) => ({ conversationId: 'bad', body })),
    ...neighbours.map((conversationId) => ({ conversationId, body: created('fine') })),
  ]);

  const { turn } = await inorder.reaches('bad', { state: 'failed', appliedSeq: 0 });
  assert.equal(turn.attempt, 2);
  assert.match(turn.lastError, /UNIQUE constraint failed: tasks\.id/);
  assert.equal(await task('bad'), undefined);
  for (const id of neighbours) {
    await inorder.reaches(id, { appliedSeq: 1 });
    assert.equal((await inorder.api.list(pathOf(id, '/turns')))[0].attempt, 1);
    assert.equal((await task(id)).title, 'fine');
  }
});

test('a body that is no event fails its turn at the first attempt', async (t) => {
  const { inorder } = await start(t);
  await inorder.api.append('t', { type: 'task-painted' });
  const { turn } = await inorder.reaches('t', { state: 'failed' });
  assert.equal(turn.attempt, 1);
  assert.match(turn.lastError, /unknown variant `task-painted`/);
});

test('an attempt that loses its turn before its write reaches D1 has no effect', async (t) => {
  // With one slot, the next turn starts only once the loser has finished.
  const { inorder, post, task } = await start(t, { CONCURRENCY: '1' });
  await inorder.probe.inject('d1-hangs', { match: 'INSERT INTO tasks', times: 1 });
  await post('lost', created('never'));
  await faultIsHit(inorder);
  assert.equal((await inorder.api.delete(pathOf('lost'))).status, 200);
  await inorder.probe.heal();

  await post('next', created('after'));
  await inorder.reaches('next', { appliedSeq: 1 });
  assert.equal(await task('lost'), undefined);
});

test("a route's statement that fails takes the event with it", async (t) => {
  const { inorder, post, count } = await start(t);
  assert.equal((await post('unknown', updated('x'))).status, 409);
  assert.equal(await inorder.api.conversation('unknown'), undefined);

  const answers = await Promise.all(range(1, 10).map((n) => post('t', created(`rival ${n}`))));
  assert.deepEqual(tally(answers.map(({ status }) => status)), { 202: 1, 409: 9 });
  assert.equal((await post('t', updated('next'))).body.seq, 2);
  assert.equal(await count('audit_log'), 2);
});

test("an event that is refused takes the route's statements with it", async (t) => {
  const { inorder, post, count } = await start(t);
  await inorder.api.act(pathOf('locked', '/lock'), { leaseMs: 60_000 });
  const refused = await post('locked', created('x'));
  assert.equal(refused.status, 409);
  assert.match(refused.text, /Another window is still replying/);
  assert.equal((await post('x'.repeat(257), created('x'))).status, 422);
  assert.equal((await post('t', created('x'.repeat(120_000)))).status, 413);
  assert.equal((await post('t', 'not JSON')).status, 400);
  assert.deepEqual([await count('task_ids'), await count('audit_log')], [0, 0]);
});

test("a duplicate does not run the route's statements again", async (t) => {
  const { inorder, post, count } = await start(t);
  const answers = await Promise.all(range(1, 10).map(() => post('t', created('x'), 'create')));
  assert.deepEqual(tally(answers.map(({ body }) => `${body.seq} ${body.status}`)), { '1 stored': 1, '1 duplicate': 9 });
  assert.equal((await post('t', updated('another body'), 'create')).status, 409);

  await inorder.probe.inject('d1-commits-then-fails', { match: 'audit_log', times: 1 });
  const unknown = await post('t', updated('y'), 'update');
  assert.equal(unknown.status, 503);
  assert.doesNotMatch(unknown.text, /D1_ERROR/);
  assert.equal((await post('t', updated('y'), 'update')).body.status, 'duplicate');
  assert.equal(await count('audit_log'), 2);
});

test('a replay is refused, unless it is allowed to run the statements again', async (t) => {
  const { inorder, post, task } = await start(t);
  await post('t', created('x'));
  await post('t', updated('y', 30));
  await inorder.reaches('t', { appliedSeq: 2 });
  assertProblem(await inorder.api.post(pathOf('t', '/replay'), { fromSeq: 2, toSeq: 2 }), 409, 'replay_not_allowed');
  await inorder.restart({ ALLOW_REPLAY: 'true' });
  await inorder.api.act(pathOf('t', '/replay'), { fromSeq: 2, toSeq: 2 });
  await until(async () => (await task('t')).minutes === 60);
});

test("the API and the dashboard are served beside the Worker's routes, and a claim is refused", async (t) => {
  const { inorder } = await start(t);
  assert.equal((await inorder.api.read('/v1/access')).delivery, 'rust');
  assertProblem(await inorder.api.post('/v1/turns/claim', {}), 409, 'push_mode');
  assertProblem(await inorder.api.as().get('/v1/stats'), 401, 'unauthorized');
  assertProblem(await inorder.api.get('/nowhere'), 404, 'not_found');
  assert.equal((await inorder.api.as().read('/healthz')).status, 'ok');

  for (const [url, file] of Object.entries({ '/': 'index.html', '/dashboard/app.js': 'app.js' })) {
    const { text, headers } = await inorder.api.as().get(url);
    assert.equal(text, fs.readFileSync(path.join(ROOT, 'src/dashboard/dist', file), 'utf8'));
    assert.match(headers['content-security-policy'], /default-src 'none'/);
  }
});
