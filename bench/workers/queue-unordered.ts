// The floor: stamp in D1 and deliver straight from the queue, with no care for order.

interface Row {
  seq: number;
  body: string;
}

interface Env {
  DB: D1Database;
  QUEUE: Queue<Row>;
  WEBHOOK_URL: string;
}

// One statement stamps a whole call, which never holds two messages of one conversation.
const STAMP = `
  INSERT INTO messages (conversation, seq, body)
  SELECT value ->> 'conversation',
         1 + coalesce((SELECT max(seq) FROM messages WHERE conversation = value ->> 'conversation'), 0),
         value
  FROM json_each(?)
  RETURNING seq, body`;

export default {
  async fetch(request, env) {
    const [stamped] = await env.DB.batch<Row>([env.DB.prepare(STAMP).bind(await request.text())]);
    await env.QUEUE.sendBatch((stamped?.results ?? []).map((row) => ({ body: row })));
    return new Response(null, { status: 202 });
  },

  async queue(batch, env) {
    await Promise.all(
      batch.messages.map(async (message) => {
        const response = await fetch(env.WEBHOOK_URL, { method: 'POST', body: message.body.body });
        if (!response.ok) message.retry();
      }),
    );
  },
} satisfies ExportedHandler<Env, Row>;
