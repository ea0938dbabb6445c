// Settings that decide where the objects live, how calls are spread over them, and what they log.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gate, numbered, startInorderFor, until } from '../support/index.mjs';

test('a dispatcher that OBJECT_LOCATION has replaced stops its alarm, and the new one carries on', async (t) => {
  const settings = { SWEEP_INTERVAL: '200ms', CANARY_INTERVAL: '0', TURN_QUIET: '1h', TURN_WINDOW: '2h' };
  const inorder = await startInorderFor(t, { probe: true, settings });
  await inorder.api.append('c');
  await inorder.restart({ OBJECT_LOCATION: 'weur', TURN_QUIET: undefined });
  await inorder.reaches('c', { appliedSeq: 1 });

  await until(async () => {
    await inorder.probe.reset();
    await until(async () => (await inorder.probe.counts()).alarms >= 6);
    return (await inorder.probe.counts()).objectsAlarmed === 1;
  });
  assert.equal(inorder.handler.calls.length, 1);
});

test('CALLS_PER_RUNNER limits the calls that share one object, and not how many run', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, delivery: 'binding', settings: { CALLS_PER_RUNNER: '2' } });
  inorder.handler.respond = () => gate().opened;
  await inorder.api.appendAll(numbered('c', 10).map((conversationId) => ({ conversationId })));
  await until(() => inorder.handler.calls.length === 10);
  assert.equal((await inorder.probe.counts()).maxCallsWaiting, 2);
});

test('LOG_LEVEL=debug follows each message, without its body', async (t) => {
  const inorder = await startInorderFor(t, { settings: { LOG_LEVEL: 'debug' } });
  await inorder.api.append('followed', 'private words');
  await inorder.reaches('followed', { appliedSeq: 1 });
  await until(() => inorder.logLines.filter((line) => line.includes('followed')).length >= 2);
  assert.doesNotMatch(inorder.logLines.join('\n'), /private words/);
  assert.match(inorder.handler.calls[0].headers['user-agent'], /inorder/);
});
