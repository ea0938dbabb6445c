import assert from 'node:assert/strict';
import { until } from './util.mjs';

/** A tail Worker. It logs each span of a Worker's traces, and each span's attributes, as a line of JSON. */
export const TRACER = {
  name: 'tracer',
  compatibilityDate: '2026-12-01',
  modules: true,
  script: `export default { tailStream: () => ({ event }) => {
    if (event.type === 'spanOpen' || event.type === 'attributes') console.log(JSON.stringify({ trace: event }, (_, v) => typeof v === 'bigint' ? Number(v) : v));
  } };`,
};

/** Waits for a batch's span and a turn's, and checks that the word "secret" is in neither. */
export async function assertSpans(logLines) {
  const traces = () => logLines.filter((line) => line.startsWith('{"trace"'));
  const names = ['inorder batch', 'inorder turn', 'messaging.batch', 'inorder.stream'];
  await until(() => names.every((name) => traces().join().includes(name)), {
    what: { toString: () => traces().join('\n') },
  });
  const ours = traces().filter((line) => /inorder[ .]|messaging\./.test(line) && !/db\.query/.test(line));
  assert.doesNotMatch(ours.join(), /secret/);
}
