// Wraps the built Worker to inject faults, and to count what only production limits or bills.
// Locally a Worker and its objects share one isolate, and so the state of these modules.

import { deeper, wrapEnv, wrapQueueBatch } from './bindings.mjs';
import { clock, setClock, shiftAlarms } from './clock.mjs';
import { conditions, heal, inject } from './faults.mjs';
import { instancesMade, memoryBytes, terminateInstance } from './heap.mjs';
// After heap.mjs, which watches for the Wasm that this instantiates.
import * as built from './index.js';
import { counts, Meter, resetCounts } from './meter.mjs';

const realFetch = globalThis.fetch.bind(globalThis);
globalThis.fetch = (...args) => {
  const meter = Meter.current.getStore();
  return meter.call(() => realFetch(deeper(meter, ...args)));
};

/** The kind of event just before which the Wasm instance is to be terminated. */
let doomed;

function terminateIfDoomed(kind) {
  if (kind !== doomed) return;
  doomed = undefined;
  terminateInstance();
}

const CONTROLS = {
  inject,
  heal,
  collect: () => globalThis.gc(),
  reset: resetCounts,
  conditions: (changes) => Object.assign(conditions, changes),
  counts: () => ({ ...counts, memoryBytes: memoryBytes(), instancesMade }),
  terminateBefore({ kind }) {
    doomed = kind;
    terminateIfDoomed('anything');
  },
  clock(changes) {
    setClock(changes);
    return clock;
  },
};

async function control(action, request) {
  return Response.json(CONTROLS[action](await request.json()) ?? {});
}

/** A Rust build exports a class, and a TypeScript Worker an object. */
function invoke(handler, event, realEnv, ctx) {
  terminateIfDoomed(handler);
  const meter = new Meter();
  const env = wrapEnv(realEnv, meter);
  const worker = typeof built.default === 'function' ? new built.default(ctx, env) : built.default;
  return meter.invoke(event, () => worker[handler](event, env, ctx));
}

export default {
  fetch(request, env, ctx) {
    const [, action] = /^\/__probe\/(\w+)$/.exec(new URL(request.url).pathname) ?? [];
    return action ? control(action, request) : invoke('fetch', request, env, ctx);
  },
  queue(batch, env, ctx) {
    counts.queueMessagesReceived += batch.messages.length;
    return invoke('queue', wrapQueueBatch(batch), env, ctx);
  },
  scheduled: (event, env, ctx) => invoke('scheduled', event, env, ctx),
};

const wrapObject = (Built, kind) =>
  class {
    #meter = new Meter();
    #object;
    #countedIn;

    constructor(state, env) {
      shiftAlarms(state.storage);
      this.#object = new Built(state, wrapEnv(env, this.#meter));
    }

    fetch(request) {
      terminateIfDoomed(kind);
      counts.objectRequests++;
      return this.#meter.invoke(request, () => this.#object.fetch(request));
    }

    alarm(info) {
      terminateIfDoomed('alarm');
      counts.alarms++;
      if (this.#countedIn !== counts) counts.objectsAlarmed++;
      this.#countedIn = counts;
      return this.#meter.invoke(info, () => this.#object.alarm(info));
    }
  };

export const InorderDispatcher = wrapObject(built.InorderDispatcher, 'dispatcher');
export const InorderRunner = wrapObject(built.InorderRunner, 'runner');
