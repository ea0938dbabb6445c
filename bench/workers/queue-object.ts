// What a team would write by hand: a Durable Object for each key, which buffers its events and applies them to D1
// behind a cursor. It flags no gaps.
import { DurableObject } from 'cloudflare:workers';
import type { Sent } from '../queue-protocol.ts';
import { consumer, type Env, meter, metered, record } from './queue-common.ts';

/** Breaks its batch unless the key's cursor is still ?2. */
const ADVANCE = 'INSERT INTO cursors VALUES (?1, ?3) ON CONFLICT DO UPDATE SET seq = iif(seq = ?2, ?3, NULL)';

export class Key extends DurableObject<Env> {
  #isDraining = false;

  constructor(state: DurableObjectState, env: Env) {
    super(state, metered(env));
    state.storage.sql.exec(`CREATE TABLE IF NOT EXISTS buffer (seq INTEGER PRIMARY KEY, body TEXT);
      CREATE TABLE IF NOT EXISTS cursor (id INTEGER PRIMARY KEY, seq INTEGER)`);
  }

  async take(events: Sent[]): Promise<void> {
    meter.objectCalls++;
    // In case this object dies before it has drained.
    if ((await this.ctx.storage.getAlarm()) === null) {
      void this.ctx.storage.setAlarm(Date.now() + 30_000);
      meter.written++;
    }
    for (const event of events)
      this.#sql('INSERT OR IGNORE INTO buffer VALUES (?, ?)', event.version, JSON.stringify(event));
    this.ctx.waitUntil(this.alarm());
  }

  override async alarm(): Promise<void> {
    if (this.#isDraining) return;
    this.#isDraining = true;
    try {
      while (await this.#applySome());
    } finally {
      this.#isDraining = false;
    }
  }

  async #applySome(): Promise<boolean> {
    const cursor = Number(this.#sql('SELECT seq FROM cursor')[0]?.seq ?? 0);
    const events = this.#sql('SELECT body FROM buffer WHERE seq > ? LIMIT 100', cursor)
      .map(({ body }): Sent => JSON.parse(String(body)))
      .filter(({ version }, place) => version === cursor + place + 1);
    if (!events[0]) return false;
    const [db, end] = [this.env.DB, cursor + events.length];
    await db.batch([db.prepare(ADVANCE).bind(events[0].key, cursor, end), ...events.map((event) => record(db, event))]);
    this.#sql('INSERT OR REPLACE INTO cursor VALUES (0, ?)', end);
    return true;
  }

  #sql(sql: string, ...values: unknown[]): Record<string, SqlStorageValue>[] {
    const result = this.ctx.storage.sql.exec(sql, ...values);
    const rows = result.toArray();
    meter.read += result.rowsRead;
    meter.written += result.rowsWritten;
    return rows;
  }
}

export default consumer<Env & { KEYS: DurableObjectNamespace<Key> }>(({ messages }, { KEYS }) => {
  const byKey = Map.groupBy(
    messages.map(({ body }) => body),
    ({ key }) => key,
  );
  return Promise.all([...byKey].map(([key, events]) => KEYS.getByName(key).take(events)));
});
