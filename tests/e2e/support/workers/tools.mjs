// Gives tests the queue and the databases, and stands in as the HANDLER service binding.

const routes = {
  async '/queue'({ bodies, contentType, deadLetter }, env) {
    const messages = bodies.map((body) => ({
      body: contentType === 'bytes' ? new Uint8Array(body) : body,
      contentType,
    }));
    await (deadLetter ? env.DEAD_LETTERS : env.QUEUE).sendBatch(messages);
    return {};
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

/** Relays to the test's recorder, which sees these calls at the path /binding. */
export const Handler = {
  fetch: (request, env) => fetch(new URL('/binding', env.RECORDER_URL), request),
};
