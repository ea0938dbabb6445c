// Times turns on 1, 2, 4 and 8 databases, each made slow enough to be the limit, as D1 is in production.
import { Failure } from '../scripts/lib/shell.mjs';
import { ADMIN_TOKEN, databaseBindings, withInorder } from './harness.ts';
import { table } from './report.ts';
import { oneEach, play } from './scenarios.ts';
import type { Message } from './system.ts';
import { append, envelopeOf } from './systems/inorder.ts';
import { Webhook } from './webhook.ts';

const COUNTS = [1, 2, 4, 8];
const MS_PER_ROW_WRITTEN = 2;
/** The same total for every count. */
const SLOTS = 128;
/** The fullest database sets the time. With a few hundred conversations, chance alone gives one a quarter more. */
const PLAN = oneEach('c', 4000);

export async function compareDatabases(): Promise<void> {
  const rates: number[] = [];
  for (const count of COUNTS) rates.push(await turnsPerSecond(count));
  const [single = Number.NaN] = rates;
  const rows = rates.map((rate, i) => [`${COUNTS[i]}`, rate.toFixed(0), `${(rate / single).toFixed(2)}x`]);
  console.log(`\n${table([['Databases', 'Turns a second', 'Against one'], ...rows])}`);
}

async function turnsPerSecond(databases: number): Promise<number> {
  const hook = await Webhook.start();
  const settings = {
    INORDER_DATABASES: databaseBindings(databases).join(),
    HANDLER_URL: hook.url,
    TURN_MAX_MESSAGES: '1',
    CONCURRENCY: String(SLOTS),
  };
  return withInorder({ databases, settings }, async (inorder) => {
    const send = (messages: Message[]) => append(inorder.urlOf('inorder'), ADMIN_TOKEN, messages.map(envelopeOf));
    await play({ send }, hook, PLAN);
    await inorder.drained({ timeoutMs: 60_000 });
    await inorder.probe.paceDatabases(MS_PER_ROW_WRITTEN);
    const figures = await play({ send }, hook, PLAN);
    const faults = await hook.takeFaults();
    if (Object.values(faults).some(Boolean))
      throw new Failure(`${databases} databases: faults ${JSON.stringify(faults)}`);
    return figures['msg/s'] ?? Number.NaN;
  });
}
