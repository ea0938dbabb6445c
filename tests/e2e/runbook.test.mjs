// Each entry of the runbook is followed on the trouble that it describes.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { assertSession, codeBlocks, readPage } from './support/docs.mjs';
import { pathOf, startInorder, until } from './support/index.mjs';
import { ROOT } from './support/project.mjs';

const PAGE = 'docs/runbook.md';
const SETTINGS = {
  API_TOKEN: 'dev',
  GAP_TIMEOUT: '50ms',
  ON_GAP: 'block',
  RETRY_DELAYS: 'none',
  SWEEP_INTERVAL: '100ms',
};

/** The commands under each heading that has any. */
const sessions = new Map(
  readPage(PAGE)
    .split(/^#+ /m)
    .map((section) => [
      section.split('\n')[0].replaceAll('`', ''),
      codeBlocks(PAGE, 'console')
        .filter((block) => section.includes(block))
        .join(''),
    ])
    .filter(([, session]) => session !== ''),
);
const followed = new Set();

/** A test with a runtime of its own. `follow` runs the commands under a heading. */
function scenario(name, settings, play) {
  test(name, async (t) => {
    const inorder = await startInorder({ alerts: true, probe: true, settings: { ...SETTINGS, ...settings } });
    t.after(() => inorder.stop());
    inorder.api = inorder.api.as('dev');
    await play(inorder, async (heading) => {
      await assertSession(sessions.get(heading), new URL(inorder.url).host);
      followed.add(heading);
    });
  });
}

const alerted = (inorder, kind) => inorder.listed('/v1/alerts', { kind });

async function openGap(inorder, conversationId) {
  await inorder.api.appendAll([1, 3].map((seq) => ({ conversationId, seq, body: seq })));
  await inorder.reaches(conversationId, { state: 'gap' });
}

scenario('a gap, a late message, a failed turn and a reject are each put right', {}, async (inorder, follow) => {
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

scenario('a backlog is traced to its conversation', { BACKLOG_ALERT: '1m' }, async (inorder, follow) => {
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
  { CANARY_INTERVAL: '1s', STORAGE_LIMIT: '1MB' },
  async (inorder, follow) => {
    await inorder.probe.inject('queue-swallows');
    await alerted(inorder, 'canary');
    await follow('canary');
    await inorder.api.appendAll(Array(9).fill({ conversationId: 'big', body: 'x'.repeat(100_000) }));
    await inorder.reaches('big', { appliedSeq: 9 });
    await alerted(inorder, 'storage');
    await follow('storage');
  },
);

scenario('alerts, health, stats, metrics and erasing are as shown', {}, async (inorder, follow) => {
  await openGap(inorder, 'order-7');
  const { payload } = await until(() => inorder.alerts.calls[0]);
  const shown = JSON.parse(codeBlocks(PAGE, 'json')[0], (_, value) => (value === '…' ? undefined : value));
  assert.partialDeepStrictEqual(payload, shown);
  for (const heading of ['Getting alerts', 'Health', 'Stats', 'Erasing']) await follow(heading);
  assert.deepEqual(await inorder.api.list(pathOf('order-7', '/messages')), []);

  const metrics = (await inorder.api.get('/metrics')).text;
  assertMentioned(metrics, /^# TYPE inorder_(\w+)/gm);
});

scenario('below a wild seq, those that arrive in order are still delivered', { ON_GAP: 'skip' }, async (inorder) => {
  await inorder.api.append('wild', null, { seq: 90_000 });
  await inorder.reaches('wild', { state: 'gap' });
  await inorder.api.appendAll([1, 2].map((seq) => ({ conversationId: 'wild', seq })));
  await inorder.reaches('wild', { state: 'gap', appliedSeq: 2 });
  assert.deepEqual(inorder.handler.seqs('wild'), [1, 2]);
});

function assertMentioned(source, pattern) {
  const names = [...source.matchAll(pattern)].map((match) => match[1]);
  assert.ok(names.length > 10);
  const unmentioned = names.filter((name) => !readPage(PAGE).includes(`\`${name}\``));
  assert.deepEqual(unmentioned, []);
}

test('every log event is explained', () => {
  const rust = fs.globSync('src/**/*.rs', { cwd: ROOT }).map(readPage).join('');
  const named = /(?:\.log\("\w+", |\.log_problem\(|=> \{?\s*(?="\w+_failed"))"(\w+)"/g;
  assertMentioned(rust, named);
});

test('every kind of alert has an entry, and every command was run', () => {
  const kinds = JSON.parse(readPage('src/api/openapi.json')).components.schemas.AlertKind.enum;
  assert.deepEqual([...sessions.keys()].slice(0, kinds.length), kinds);
  assert.deepEqual([...followed].sort(), [...sessions.keys()].sort());
});
