// The usual alternative: one Durable Object for each conversation, which stores and delivers its messages.
import { DurableObject } from 'cloudflare:workers';

const SAFETY_NET_MS = 30_000;

interface Env {
  CONVERSATIONS: DurableObjectNamespace<Conversation>;
  WEBHOOK_URL: string;
}

export class Conversation extends DurableObject<Env> {
  storage = this.ctx.storage;
  draining = false;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    this.storage.sql.exec(`
      CREATE TABLE IF NOT EXISTS messages (seq INTEGER PRIMARY KEY, body TEXT);
      CREATE TABLE IF NOT EXISTS cursor (id INTEGER PRIMARY KEY, seq INTEGER);
      INSERT OR IGNORE INTO cursor VALUES (0, 0)`);
  }

  // The output gate holds the reply until the row and the alarm are durable.
  // A pending alarm is reused and left to lapse: that costs fewer writes than set-and-delete.
  async append(body: string): Promise<void> {
    if ((await this.storage.getAlarm()) === null) this.storage.setAlarm(Date.now() + SAFETY_NET_MS);
    this.storage.sql.exec('INSERT INTO messages (body) VALUES (?)', body);
    this.ctx.waitUntil(this.drain());
  }

  async alarm(): Promise<void> {
    if (!this.head()) return;
    this.storage.setAlarm(Date.now() + SAFETY_NET_MS);
    await this.drain();
  }

  head(): { seq: number; body: string } | undefined {
    return this.storage.sql
      .exec<{ seq: number; body: string }>(
        'SELECT seq, body FROM messages WHERE seq > (SELECT seq FROM cursor) ORDER BY seq LIMIT 1',
      )
      .toArray()[0];
  }

  async deliver(body: string): Promise<boolean> {
    return (await fetch(this.env.WEBHOOK_URL, { method: 'POST', body })).ok;
  }

  async drain(): Promise<void> {
    if (this.draining) return;
    this.draining = true;
    try {
      for (let message = this.head(); message; message = this.head()) {
        if (!(await this.deliver(message.body))) return; // the alarm retries
        this.storage.sql.exec('UPDATE cursor SET seq = ?', message.seq);
      }
    } finally {
      this.draining = false;
    }
  }
}

export default {
  async fetch(request, env) {
    const messages = await request.json<{ conversation: string }[]>();
    await Promise.all(messages.map((m) => env.CONVERSATIONS.getByName(m.conversation).append(JSON.stringify(m))));
    return new Response(null, { status: 202 });
  },
} satisfies ExportedHandler<Env>;
