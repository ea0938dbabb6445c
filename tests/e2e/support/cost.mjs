import { until } from './util.mjs';

const SAMPLES = 7;

/**
 * What the probe counts from one append until its turn is recorded. Each figure is the least of
 * several tries, which leaves out the upkeep that happens to fall within one of them.
 */
export async function costOfLoneMessage(inorder, conversationId) {
  const samples = [];
  for (let i = 0; i < SAMPLES; i++) {
    await inorder.probe.reset();
    const { seq } = await inorder.api.append(conversationId, 'alone');
    // Asking the API would be counted.
    const cursor = () => inorder.sql('SELECT applied_seq FROM inorder_conversations WHERE id = ?', conversationId);
    await until(async () => (await cursor())[0].applied_seq === seq);
    samples.push(await inorder.probe.counts());
  }
  // The first made the conversation.
  const [, ...steady] = samples;
  return Object.fromEntries(Object.keys(steady[0]).map((name) => [name, Math.min(...steady.map((one) => one[name]))]));
}
