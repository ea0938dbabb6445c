import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { gate, pathOf, pick, SIGNING_SECRET, startInorder, TIME, TOKENS, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  settings: { ON_GAP: 'block', GAP_TIMEOUT: '50ms', RETRY_DELAYS: 'none', SWEEP_INTERVAL: '200ms' },
});
after(() => inorder.stop());
const { api, handler, probe, queue } = inorder;

const BODY = 'my card number is private';
const FORGED = 'c-forged"} 1 {"level":"forged';
const stats = () => api.read('/v1/stats');
let firstWaitingBy;

// Three applied, one running, two failed, and one behind a gap; a duplicate and a reject.
before(async () => {
  handler.on('c-running', () => gate().opened);
  handler.on(FORGED, () => ({ status: 500, text: `cannot parse ${BODY}` }));
  handler.on('c-done', () => ({ json: { reply: BODY } }));
  await api.appendAll(
    ['c-done', 'c-done', 'c-done', 'c-running', FORGED, FORGED].map((id) => ({ conversationId: id, body: BODY })),
  );
  firstWaitingBy = Date.now();
  const early = { conversationId: 'c-gapped', seq: 2, body: BODY };
  await queue.sendAll([early, early, { ...early, stray: BODY }]);
  await inorder.reaches('c-done', { appliedSeq: 3 });
  await inorder.reaches(FORGED, { state: 'failed' });
  await inorder.reaches('c-gapped', { state: 'gap' });
  await until(async () => {
    const { totals } = await stats();
    return totals.applied >= 3 && totals.duplicates >= 1 && totals.gaps >= 1;
  });
});

test('/v1/stats counts what is waiting and what has happened', async () => {
  const waitedMs = Date.now() - firstWaitingBy;
  const now = await stats();
  assert.deepEqual(pick(now, 'backlog', 'running', 'openGaps', 'failedTurns', 'rejects', 'conflictRate'), {
    backlog: 4,
    running: 1,
    openGaps: 1,
    failedTurns: 1,
    rejects: 1,
    conflictRate: 0,
  });
  assert.ok(now.oldestWaitingMs >= waitedMs && now.oldestWaitingMs < waitedMs + 60_000);
  assert.deepEqual(pick(now.totals, 'appended', 'applied', 'duplicates', 'gaps', 'rejects', 'failedAttempts'), {
    appended: 7,
    applied: 3,
    duplicates: 1,
    gaps: 1,
    rejects: 1,
    failedAttempts: 1,
  });
});

for (const [name, length, stepMs] of [
  ['hour', 60, 60_000],
  ['day', 96, 900_000],
]) {
  test(`the series of the last ${name} adds up to the totals`, async () => {
    const series = await api.read(`/v1/stats/series?range=${name}`);
    assert.deepEqual([series.points.length, series.stepMs], [length, stepMs]);
    assert.match(series.points[0].at, TIME);
    assert.equal(Date.parse(series.points.at(-1).at) - Date.parse(series.points[0].at), (length - 1) * stepMs);
    const sum = (field) => series.points.reduce((total, point) => total + point[field], 0);
    assert.deepEqual(['appended', 'applied', 'duplicates', 'gaps'].map(sum), [7, 3, 1, 1]);
  });
}

test('/metrics is Prometheus text that agrees with the stats and names no conversation', async () => {
  const { text, headers } = await api.get('/metrics');
  assert.match(headers['content-type'], /^text\/plain/);
  assert.doesNotMatch(text, /c-(done|running|gapped|forged)/);
  const samples = text
    .trimEnd()
    .split('\n')
    .filter((line) => !line.startsWith('#'));
  for (const line of samples) {
    const [, name] = /^(inorder_[a-z_]+)(\{[a-z_]+="[a-z_]+"\})? [\d.e+-]+$/.exec(line) ?? assert.fail(line);
    assert.match(text, new RegExp(`^# TYPE ${name} (gauge|counter)$`, 'm'));
  }
  assert.match(text, /^inorder_backlog\w* 4$/m);
  assert.match(text, /^inorder_\w*gaps\w* 1$/m);
  assert.match(text, /^inorder_\w*applied\w*_total 3$/m);
});

test('logs are JSON lines that record trouble, and hold no token and no body', async () => {
  const { token: lockToken } = await api.act(pathOf('c-done', '/lock'));
  await api.as('a-wrong-token').get('/v1/stats');
  await api.post('/v1/messages', `{"conversationId": "c-broken", "body": "${BODY}`);
  await probe.inject('d1-fails', { match: 'c-unlucky' });
  const logged = inorder.logs.length;
  await api.post('/v1/messages', { conversationId: 'c-unlucky', body: BODY });
  await until(() => inorder.logs.slice(logged).some(({ level }) => level === 'error' || level === 'warn'));

  assert.equal(inorder.logs.length, inorder.logLines.length, inorder.logLines.join('\n'));
  for (const { level, event } of inorder.logs) assert.match(`${level} ${event}`, /^(debug|info|warn|error) [a-z_.]+$/);
  for (const trouble of [/gap/, /fail/, /reject/]) assert.match(inorder.logLines.join('\n'), trouble);

  const turnTokens = handler.calls.map(({ turn }) => turn.token);
  const secrets = [BODY, 'a-wrong-token', SIGNING_SECRET.slice(6), lockToken, ...Object.values(TOKENS), ...turnTokens];
  assert.deepEqual(
    inorder.logLines.filter((line) => secrets.some((secret) => line.includes(secret))),
    [],
  );
  const alerts = await api.list('/v1/alerts');
  assert.deepEqual(
    alerts.filter(({ text }) => text.includes(BODY)),
    [],
  );
});
