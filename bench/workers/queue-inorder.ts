// The README's set-up at default settings, in each of its forms.
import { env as variables } from 'cloudflare:workers';
import { createInorder, type StreamOptions } from '../../package/src/worker/index.ts';
import type { ObjectClass } from '../../package/src/worker/ordered.ts';
import type { Sent } from '../queue-protocol.ts';
import { consumer, type Env, meter, metered, record } from './queue-common.ts';

type Options = StreamOptions<Sent, Env>;

const apply: Options['apply'] = (event, { db }) => record(db, event);
const version = (event: Sent): number => event.version;

const FORMS: Record<string, Options> = {
  apply: { seq: version, apply, reset: (key, { db }) => db.prepare('DELETE FROM history WHERE key = ?').bind(key) },
  handle: {
    seq: version,
    handle: (turn, { db }) => ({ statements: turn.messages.map(({ body }) => record(db, body)) }),
  },
  'window-0': { orderBy: version, reorderWindow: 0, apply },
  'window-5s': { orderBy: version, apply },
};

const events: Options = { queue: 'events', key: (event) => event.key, ...FORMS[Object(variables).SYSTEM] };
const ordered = createInorder({ canaryInterval: 0, streams: { events } });

const counting = (Base: ObjectClass): ObjectClass =>
  class extends Base {
    constructor(state: DurableObjectState, env: unknown) {
      super(state, metered(env as Env));
    }

    override fetch(request: Request): Response | Promise<Response> {
      meter.objectCalls++;
      return super.fetch?.(request) ?? Response.error();
    }
  };

export const InorderDispatcher = counting(ordered.InorderDispatcher);
export const InorderRunner = counting(ordered.InorderRunner);

export default consumer<Env>(ordered.queue, (env) => ordered.client(env).rebuild('events'));
