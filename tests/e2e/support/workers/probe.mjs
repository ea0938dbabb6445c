// Wraps the built Worker to inject faults, and to count what only production limits or bills.
// Locally a Worker and its objects share one isolate, and so this module's state.

import { AsyncLocalStorage } from 'node:async_hooks';
import { advanceClock, shiftAlarms } from './clock.mjs';
import { memoryBytes } from './heap.mjs';

// Last, since it instantiates the Wasm that heap.mjs watches.
import * as built from './index.js';

const zeroCounts = () => ({
  d1RoundTrips: 0,
  statements: 0,
  rowsRead: 0,
  rowsWritten: 0,
  maxRowsWrittenPerBatch: 0,
  maxBoundBytes: 0,
  maxParameters: 0,
  maxSqlBytes: 0,
  queueSends: 0,
  queueMessagesSent: 0,
  queueMessagesReceived: 0,
  maxQueueMessageBytes: 0,
  maxQueueBatchBytes: 0,
  objectRequests: 0,
  alarms: 0,
  fetches: 0,
  faultsInjected: 0,
  maxStatementsPerInvocation: 0,
  maxSubrequestsPerInvocation: 0,
  // Per object. Calls go to handlers; connections are those, D1, the queue and other objects.
  maxCallsWaiting: 0,
  maxConnectionsWaiting: 0,
});

let counts = zeroCounts();
let faults = [];

const raise = (name, value) => {
  counts[name] = Math.max(counts[name], value);
};
const sum = (values) => values.reduce((total, value) => total + value, 0);
const byteLength = (value) =>
  typeof value === 'string' ? new TextEncoder().encode(value).length : (value?.byteLength ?? 8);

/** The first fault on `target` that applies to a call with these texts. */
function takeFault(target, texts) {
  const fault = faults.find(
    ({ kind, times = Infinity, match }) =>
      kind.startsWith(target) && times > 0 && texts.some((text) => `${text}`.includes(match ?? '')),
  );
  if (!fault) return undefined;
  if (fault.times !== undefined) fault.times--;
  counts.faultsInjected++;
  return fault;
}

async function healed(fault) {
  while (faults.includes(fault)) await scheduler.wait(20);
}

/**
 * The account of one Worker invocation or one object. As in workerd, an object's
 * subrequests are charged to the latest request or alarm that reached it.
 */
class Meter {
  static current = new AsyncLocalStorage();
  statements = 0;
  subrequests = 0;
  calls = 0;
  connections = 0;

  invoke(event) {
    this.statements = 0;
    this.subrequests = 0;
    return Meter.current.run(this, event);
  }

  async connection(open) {
    raise('maxSubrequestsPerInvocation', ++this.subrequests);
    raise('maxConnectionsWaiting', ++this.connections);
    try {
      return await open();
    } finally {
      this.connections--;
    }
  }

  async call(open) {
    counts.fetches++;
    raise('maxCallsWaiting', ++this.calls);
    try {
      return await this.connection(open);
    } finally {
      this.calls--;
    }
  }
}

/** Replaces some methods and keeps the constructor, by whose name Rust checks a binding. */
const override = (real, methods) =>
  new Proxy(real, {
    get(_, key) {
      if (Object.hasOwn(methods, key)) return methods[key];
      const value = real[key];
      return typeof value === 'function' && key !== 'constructor' ? value.bind(real) : value;
    },
  });

const wrapDatabase = (db, meter) =>
  override(db, {
    async batch(statements) {
      counts.d1RoundTrips++;
      counts.statements += statements.length;
      meter.statements += statements.length;
      raise('maxStatementsPerInvocation', meter.statements);
      for (const { statement, params } of statements) {
        raise('maxSqlBytes', byteLength(statement));
        raise('maxParameters', params.length);
        for (const value of params) raise('maxBoundBytes', byteLength(value));
      }

      const texts = statements.flatMap(({ statement, params }) => [statement, ...params]);
      const fault = takeFault('d1', texts);
      if (fault?.kind === 'd1-fails') throw new Error('D1_ERROR: Network connection lost.');
      const results = await meter.connection(() => db.batch(statements));
      const rowsWritten = sum(results.map(({ meta }) => meta.rows_written));
      counts.rowsRead += sum(results.map(({ meta }) => meta.rows_read));
      counts.rowsWritten += rowsWritten;
      raise('maxRowsWrittenPerBatch', rowsWritten);
      if (fault?.kind === 'd1-commits-then-stalls') await healed(fault);
      if (fault?.kind === 'd1-commits-then-fails') {
        throw new Error('D1_ERROR: Network connection lost.');
      }
      return results;
    },
  });

const wrapQueue = (queue, meter) =>
  override(queue, {
    async sendBatch(messages, options) {
      const bodies = [...messages].map(({ body }) => body);
      const sizes = bodies.map(byteLength);
      raise('maxQueueMessageBytes', Math.max(...sizes));
      raise('maxQueueBatchBytes', sum(sizes));

      const fault = takeFault('queue', bodies);
      if (fault?.kind === 'queue-swallows') return undefined;
      if (fault?.kind === 'queue-hangs') await scheduler.wait(3_600_000);
      if (fault) throw new Error('Queue sendBatch failed: Internal Server Error');
      counts.queueSends++;
      counts.queueMessagesSent += bodies.length;
      return meter.connection(() => queue.sendBatch(messages, options));
    },
  });

function wrapNamespace(namespace, meter) {
  const wrapStub = (stub) => override(stub, { fetch: (...args) => meter.connection(() => stub.fetch(...args)) });
  return override(namespace, {
    get: (...args) => wrapStub(namespace.get(...args)),
    getByName: (...args) => wrapStub(namespace.getByName(...args)),
  });
}

const wrapService = (service, meter) =>
  override(service, { fetch: (...args) => meter.call(() => service.fetch(...args)) });

const wrappers = {
  DB: wrapDatabase,
  QUEUE: wrapQueue,
  HANDLER: wrapService,
  INORDER_DISPATCHER: wrapNamespace,
  INORDER_RUNNER: wrapNamespace,
};

const wrapEnv = (env, meter) =>
  Object.fromEntries(Object.entries(env).map(([name, value]) => [name, wrappers[name]?.(value, meter) ?? value]));

const realFetch = globalThis.fetch.bind(globalThis);
globalThis.fetch = (...args) => Meter.current.getStore().call(() => realFetch(...args));

async function control(action, request) {
  if (action === 'inject') faults.push(await request.json());
  if (action === 'advance') advanceClock(await request.json());
  if (action === 'heal') faults = [];
  if (action === 'reset') counts = zeroCounts();
  return Response.json({ ...counts, memoryBytes: memoryBytes() });
}

function invoke(handler, event, env, ctx) {
  const meter = new Meter();
  return meter.invoke(() => new built.default(ctx, wrapEnv(env, meter))[handler](event));
}

export default {
  fetch(request, env, ctx) {
    const [, action] = /^\/__probe\/(\w+)$/.exec(new URL(request.url).pathname) ?? [];
    return action ? control(action, request) : invoke('fetch', request, env, ctx);
  },
  queue(batch, env, ctx) {
    counts.queueMessagesReceived += batch.messages.length;
    return invoke('queue', batch, env, ctx);
  },
  scheduled: (event, env, ctx) => invoke('scheduled', event, env, ctx),
};

const wrapObject = (Built) =>
  class {
    #meter = new Meter();
    #object;

    constructor(state, env) {
      shiftAlarms(state.storage);
      this.#object = new Built(state, wrapEnv(env, this.#meter));
    }

    fetch(request) {
      counts.objectRequests++;
      return this.#meter.invoke(() => this.#object.fetch(request));
    }

    alarm(info) {
      counts.alarms++;
      return this.#meter.invoke(() => this.#object.alarm(info));
    }
  };

export const InorderDispatcher = wrapObject(built.InorderDispatcher);
export const InorderRunner = wrapObject(built.InorderRunner);
