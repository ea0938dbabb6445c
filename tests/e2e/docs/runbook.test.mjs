// Each entry of the runbook, and of the page on monitoring, is followed on the trouble that it describes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertSession, codeBlocks, readPage } from '../support/docs.mjs';
import { pathOf, range, startInorderFor, until } from '../support/index.mjs';

const RUNBOOK = 'docs/runbook.md';
const MONITORING = 'docs/monitoring.md';
const SETTINGS = {
  API_TOKEN: 'dev',
  GAP_TIMEOUT: '50ms',
  ON_GAP: 'block',
  RETRY_DELAYS: 'none',
  SWEEP_INTERVAL: '100ms',
};

/** The commands under each heading of a page that has any. */
const sessionsOf = (page) =>
  readPage(page)
    .split(/^#+ /m)
    .map((section) => [
      section.split('\n')[0].replaceAll('`', ''),
      codeBlocks(page, 'console')
        .filter((block) => section.includes(block))
        .join(''),
    ])
    .filter(([, session]) => session !== '');
const sessions = new Map([RUNBOOK, MONITORING].flatMap(sessionsOf));
const covered = [];

/** A test with a runtime of its own, in which `follow` must run the commands under each of `headings`. */
function scenario(name, headings, settings, play) {
  covered.push(...headings);
  test(name, async (t) => {
    const inorder = await startInorderFor(t, { alerts: true, probe: true, settings: { ...SETTINGS, ...settings } });
    inorder.api = inorder.api.as('dev');
    const followed = [];
    await play(inorder, async (heading) => {
      await assertSession(sessions.get(heading), new URL(inorder.url).host);
      followed.push(heading);
    });
    assert.deepEqual(followed, headings);
    assertExplained(inorder.logs.map(({ event }) => event));
  });
}

function assertExplained(names) {
  assert.deepEqual(
    names.filter((name) => !readPage(MONITORING).includes(`\`${name}\``)),
    [],
  );
}

const alerted = (inorder, kind) => inorder.listed('/v1/alerts', { kind });

async function openGap(inorder, conversationId) {
  await inorder.api.appendAll([1, 3].map((seq) => ({ conversationId, seq, body: seq })));
  await inorder.reaches(conversationId, { state: 'gap' });
}

const LOSSES = ['gap', 'late', 'turn_failed', 'reject'];
scenario('each kind of loss is put right', LOSSES, { LOG_LEVEL: 'debug' }, async (inorder, follow) => {
  const { api, handler, queue } = inorder;
  await openGap(inorder, 'order-7');
  await alerted(inorder, 'gap');
  await follow('gap');
  await inorder.reaches('order-7', { appliedSeq: 3 });

  await openGap(inorder, 'order-8');
  await api.act(`/v1/gaps/${(await api.conversation('order-8')).gapId}/skip`);
  await inorder.reaches('order-8', { appliedSeq: 3 });
  await api.append('order-8', 'paid', { seq: 2 });
  await alerted(inorder, 'late');
  await follow('late');
  await until(() => handler.seqs('order-8').join() === '1,3,2');

  handler.on('order-9', () => ({ status: 500, text: 'out of stock' }));
  await api.append('order-9');
  await alerted(inorder, 'turn_failed');
  handler.on('order-9', () => {});
  await follow('turn_failed');
  await inorder.reaches('order-9', { appliedSeq: 1 });

  await queue.send({ conversationId: 'order-10', seq: 1, total: 59 });
  await alerted(inorder, 'reject');
  await follow('reject');
  await inorder.reaches('order-10', { appliedSeq: 1 });
});

scenario('a backlog is traced to its conversation', ['backlog'], { BACKLOG_ALERT: '1m' }, async (inorder, follow) => {
  await inorder.api.append('order-11');
  await inorder.reaches('order-11', { state: 'idle' });
  await inorder.api.act(pathOf('order-11', '/pause'));
  await inorder.api.append('order-11');
  await inorder.probe.advanceClock(61_000);
  await alerted(inorder, 'backlog');
  await follow('backlog');
  await inorder.reaches('order-11', { appliedSeq: 2 });
});

scenario(
  'a late canary and a full database show, and HTTP appends are still delivered',
  ['canary', 'storage'],
  { CANARY_INTERVAL: '1s', STORAGE_LIMIT: '1MB' },
  async (inorder, follow) => {
    await inorder.probe.inject('queue-swallows');
    await alerted(inorder, 'canary');
    await follow('canary');
    let count = 0;
    for (; (await inorder.api.read('/v1/stats')).storageBytes < 810_000; count++) {
      await inorder.api.append('big', 'x'.repeat(50_000));
    }
    await inorder.reaches('big', { appliedSeq: count });
    await alerted(inorder, 'storage');
    await follow('storage');
  },
);

const WATCHING = ['Alerts', 'Health', 'Stats'];
scenario('alerts, health, stats and metrics are as shown', WATCHING, {}, async (inorder, follow) => {
  await openGap(inorder, 'order-7');
  const { payload } = await until(() => inorder.alerts.calls[0]);
  const shown = JSON.parse(codeBlocks(MONITORING, 'json')[0], (_, value) => (value === '…' ? undefined : value));
  assert.partialDeepStrictEqual(payload, shown);
  for (const heading of WATCHING) await follow(heading);

  const { text } = await inorder.api.get('/metrics');
  const named = (kind) => [...text.matchAll(new RegExp(`^# ${kind} (\\w+) \\w`, 'gm'))].map(([, name]) => name);
  assert.ok(named('TYPE').includes('inorder_conversations'));
  assert.deepEqual(named('HELP'), named('TYPE'));
});

scenario(
  'a wild seq holds up nothing below it, and is undone',
  ['A wild seq'],
  { ON_GAP: 'skip' },
  async (inorder, follow) => {
    await inorder.api.append('order-12', null, { seq: 90_000 });
    await inorder.reaches('order-12', { state: 'gap' });
    await inorder.api.appendAll([1, 2].map((seq) => ({ conversationId: 'order-12', seq })));
    await inorder.reaches('order-12', { state: 'gap', appliedSeq: 2 });
    assert.deepEqual(inorder.handler.seqs('order-12'), [1, 2]);
    await follow('A wild seq');
  },
);

scenario('a sender that counts from 1 again is heard once it is forgotten', ['stale'], {}, async (inorder, follow) => {
  const send = () => inorder.api.append('device-3', 'reading', { seq: 1 });
  await send();
  await inorder.api.delete(pathOf('device-3'));
  assert.equal((await send()).status, 'duplicate');
  await alerted(inorder, 'stale');
  await follow('stale');
  assert.equal((await send()).status, 'stored');
});

scenario('a key whose sender repeats a seq waits for a person', ['numbering'], {}, async (inorder, follow) => {
  await inorder.queue.sendAll(['first', 'other'].map((body) => ({ conversationId: 'order-14', seq: 1, body })));
  await alerted(inorder, 'numbering');
  await follow('numbering');
  await inorder.reaches('order-14', { appliedSeq: 1 });
});

scenario('a held stream resumes by itself', ['outage'], { RETRY_DELAYS: '1h' }, async (inorder, follow) => {
  const ids = range(1, 12).map((n) => `order-${n}`);
  for (const id of ids) inorder.handler.on(id, () => ({ status: 503 }));
  await inorder.api.appendAll(ids.map((conversationId) => ({ conversationId })));
  await alerted(inorder, 'outage');
  await follow('outage');
  for (const id of ids) inorder.handler.on(id, () => {});
  for (const id of ids) await inorder.reaches(id, { appliedSeq: 1 });
});

scenario('a parked conversation goes on once it can be written', ['parked'], {}, async (inorder, follow) => {
  inorder.handler.on('order-13', async () => {
    inorder.handler.on('order-13', () => {});
    await inorder.refuseWritesTo('order-13');
  });
  await inorder.api.append('order-13');
  await alerted(inorder, 'parked');
  await follow('parked');
  await inorder.allowWrites();
  await inorder.reaches('order-13', { appliedSeq: 1 });
});

test('every kind of alert has an entry, and every entry has a scenario', () => {
  const kinds = JSON.parse(readPage('src/api/openapi.json')).components.schemas.AlertKind.enum;
  assert.deepEqual(
    kinds.filter((kind) => !sessions.has(kind)),
    [],
  );
  assert.deepEqual(covered.toSorted(), [...sessions.keys()].sort());
});
