// A Worker that does without `wrap`: a WorkerEntrypoint class, with Hono for its routes.
import { WorkerEntrypoint } from 'cloudflare:workers';
import { Hono } from 'hono';
import { createInorder, stream } from 'inorder/worker';

type Env = { APP_DB: D1Database };
type Event = { id: string; n: number };

const ordered = createInorder({
  bindings: { db: ['APP_DB', 'APP_DB_1'] },
  apiToken: 'secret',
  streams: {
    counts: stream<Event, Env, number>({
      queue: 'counts',
      keyPath: '/id',
      seqPath: '/n',
      handle: (turn) => ({ reply: turn.messages.length }),
    }),
  },
});

export const { InorderDispatcher, InorderRunner } = ordered;

const app = new Hono<{ Bindings: Env }>()
  .all('/inorder/*', (c) => ordered.fetch(c.req.raw, c.env, { path: '/inorder' }))
  .get('/reply/:id', async (c) =>
    c.json((await ordered.streams.counts.reply(c.env, c.req.param('id'), 1))?.reply ?? null),
  )
  .post('/append/:id', async (c) => {
    const id = c.req.param('id');
    return c.json(await ordered.streams.counts.append(c.env, id, { id, n: 2 }));
  });

export default class extends WorkerEntrypoint<Env> {
  override async fetch(request: Request): Promise<Response> {
    return app.fetch(request, this.env, this.ctx);
  }

  override async queue(batch: MessageBatch): Promise<void> {
    if (ordered.consumes(batch.queue)) await ordered.queue(batch, this.env);
  }

  override scheduled(): Promise<void> {
    return ordered.scheduled(this.env);
  }
}
