// What the Workers of the queue benchmark share: the sender, the user's statement, and a D1 binding that counts.
import type { Command, Meter, Sent } from '../queue-protocol.ts';

export interface Env {
  DB: D1Database;
  EVENTS: Queue<Sent>;
}

export const meter: Meter = { tripMs: 0, trips: 0, read: 0, written: 0, objectCalls: 0 };

export const record = (db: D1Database, { key, version, sentAt }: Sent): D1PreparedStatement =>
  db.prepare('INSERT INTO history (key, version, sent_at) VALUES (?, ?, ?)').bind(key, version, sentAt);

export function metered<Bindings extends Env>(env: Bindings): Bindings {
  const batch = async (statements: D1PreparedStatement[]): Promise<D1Result[]> => {
    meter.trips++;
    if (meter.tripMs > 0) await scheduler.wait(meter.tripMs);
    const results = await env.DB.batch(statements);
    for (const { meta } of results) {
      meter.read += meta.rows_read;
      meter.written += meta.rows_written;
    }
    return results;
  };
  return { ...env, DB: { batch, prepare: (sql: string) => env.DB.prepare(sql) } };
}

export function consumer<Bindings extends Env>(
  consume: (batch: MessageBatch<Sent>, env: Bindings) => Promise<unknown>,
  rebuild?: (env: Bindings) => Promise<unknown>,
): ExportedHandler<Bindings, Sent> {
  return {
    async fetch(request, env) {
      const command = await request.json<Command>();
      if ('send' in command) await env.EVENTS.sendBatch(command.send.map((body) => ({ body })));
      if ('sql' in command) return Response.json(await env.DB.prepare(command.sql).raw());
      if ('rebuild' in command) await rebuild?.(metered(env));
      if ('tripMs' in command) meter.tripMs = command.tripMs;
      return Response.json(meter);
    },
    queue: async (batch, env) => void (await consume(batch, metered(env))),
  };
}
