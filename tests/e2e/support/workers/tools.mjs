// Gives tests the queue and the databases, and stands in for handlers behind service bindings.

const routes = {
  async '/queue'({ bodies, contentType, binding }, env) {
    const messages = bodies.map((body) => ({
      body: contentType === 'bytes' ? new Uint8Array(body) : body,
      contentType,
    }));
    await env[binding].sendBatch(messages);
    return {};
  },

  /** Hands the consumer a batch, as the queue would, and answers with its acks and retries. */
  '/consume'({ messages }, env) {
    const dated = messages.map((message) => ({ ...message, timestamp: new Date(message.timestamp) }));
    return env.INORDER.queue('inorder', dated);
  },

  '/sql'({ database, statements }, env) {
    const db = env[database];
    return db.batch(statements.map(({ sql, params = [] }) => db.prepare(sql).bind(...params)));
  },
};

export default {
  async fetch(request, env) {
    try {
      const route = routes[new URL(request.url).pathname];
      return Response.json(await route(await request.json(), env));
    } catch (error) {
      return new Response(String(error), { status: 500 });
    }
  },
};

/** Relays to the test's recorder, which sees these calls at /binding, or at the path in the binding's props. */
export const Handler = {
  fetch: (request, env, ctx) => fetch(new URL(ctx.props?.path ?? '/binding', env.RECORDER_URL), request),
};
