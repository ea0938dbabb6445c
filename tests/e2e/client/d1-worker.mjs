// A user's Worker with its own D1. Each route runs one part of `inorder/d1`, as a test directs.
import {
  applyOnce,
  guard,
  handleMissing,
  isAlreadyApplied,
  isDuplicate,
  relay,
  stamp,
} from '../../../package/src/d1/index.ts';
import { handleTurn } from '../../../package/src/index.ts';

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

  async '/guard'({ turn, text }, { DB }) {
    const outcome = (error) => (isAlreadyApplied(error) ? 'refused' : error.message);
    return DB.batch([guard(DB, turn), note(DB, text)]).then(() => 'applied', outcome);
  },
};

export default {
  async fetch(request, env) {
    const { pathname } = new URL(request.url);
    const trust = { secret: env.SIGNING_SECRET };
    if (routes[pathname]) return Response.json(await routes[pathname](await request.json(), env));
    if (pathname === '/v1/source') return handleMissing(request, trust, env.DB);
    return handleTurn(request, trust, async (turn) => {
      const statements = turn.messages.map(({ seq }) => note(env.DB, `${turn.conversationId} ${seq}`));
      await applyOnce(env.DB, turn, statements);
    });
  },
};
