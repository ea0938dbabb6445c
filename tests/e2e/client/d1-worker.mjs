// A user's Worker with its own D1. Each route runs one part of `inorder/d1`, as a test directs.
import { applyOnce, isDuplicate, relay, stamp } from '../../../client/src/d1/index.ts';

const note = (db, text) => db.prepare('INSERT INTO notes (text) VALUES (?)').bind(text);

const routes = {
  async '/sql'({ statements }, { DB }) {
    return (await DB.batch(statements.map((sql) => DB.prepare(sql)))).at(-1).results;
  },

  async '/stamp'({ text, messages }, { DB }) {
    try {
      await DB.batch([...stamp(DB, messages), note(DB, text)]);
      return 'stored';
    } catch (error) {
      return isDuplicate(error) ? 'duplicate' : (error.code ?? error.message);
    }
  },

  async '/relay'({ fault, quietMs }, { DB, QUEUE }) {
    const sizes = [];
    const queue = {
      async send(body, options) {
        sizes.push([JSON.parse(body).length, new TextEncoder().encode(body).length]);
        if (fault !== 'lost' && fault !== 'refused') await QUEUE.send(body, options);
        if (fault === 'refused' || fault === 'sent, then refused') throw new Error(fault);
      },
    };
    return { sizes, ...(await relay(DB, queue, { quietMs }).catch(({ message }) => ({ message }))) };
  },

  async '/apply'({ turn, text, options }, { DB }) {
    const outcome = (results) => (results === null ? 'refused' : results.map(() => 'applied').join());
    return applyOnce(DB, turn, [note(DB, text)], options).then(outcome, ({ message }) => message);
  },
};

export default {
  async fetch(request, env) {
    return Response.json(await routes[new URL(request.url).pathname](await request.json(), env));
  },
};
