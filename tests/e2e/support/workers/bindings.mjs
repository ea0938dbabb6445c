// Wraps each binding, by its type, so that its calls are counted and can meet faults.

import { fromRealTime } from './clock.mjs';
import { conditions, healed, takeFault } from './faults.mjs';
import { counts, DEPTH_HEADER, raise } from './meter.mjs';

const sum = (values) => values.reduce((total, value) => total + value, 0);
const byteLength = (value) =>
  typeof value === 'string' ? new TextEncoder().encode(value).length : (value?.byteLength ?? 8);

/** Replaces some members and keeps the constructor, by whose name Rust checks a binding. */
const override = (real, members) =>
  new Proxy(real, {
    get(_, key) {
      if (Object.hasOwn(members, key)) return members[key];
      const value = real[key];
      return typeof value === 'function' && key !== 'constructor' ? value.bind(real) : value;
    },
  });

/** Half of the added delay is spent on the way to D1, and half on the way back. */
async function travel(call) {
  const oneWayMs = conditions.databaseDelayMs / 2;
  if (oneWayMs === 0) return call();
  await scheduler.wait(oneWayMs);
  return call().finally(() => scheduler.wait(oneWayMs));
}

/** When each database will have finished the queries that it has been given, by its binding. */
const busyUntil = {};

/** Holds an answer for as long as a database that runs one query at a time, at the set pace, would take. */
async function waitInLine(binding, rowsWritten) {
  if (conditions.msPerRowWritten === 0) return;
  busyUntil[binding] = Math.max(busyUntil[binding] ?? 0, Date.now()) + rowsWritten * conditions.msPerRowWritten;
  await scheduler.wait(busyUntil[binding] - Date.now());
}

const wrapDatabase = (db, meter, binding) =>
  override(db, {
    async batch(statements) {
      counts.d1RoundTrips++;
      counts.statements += statements.length;
      for (const { statement, params } of statements) {
        raise('maxSqlBytes', byteLength(statement));
        raise('maxParameters', params.length);
        for (const value of params) raise('maxBoundBytes', byteLength(value));
      }

      const texts = statements.flatMap(({ statement, params }) => [statement, ...params]);
      const fault = takeFault('d1', texts, binding);
      if (fault?.kind === 'd1-fails') throw new Error('D1_ERROR: Network connection lost.');
      if (fault?.kind === 'd1-hangs') await healed(fault);
      const results = await meter.query(() => travel(() => db.batch(statements)));
      const rowsWritten = sum(results.map(({ meta }) => meta.rows_written));
      counts.rowsRead += sum(results.map(({ meta }) => meta.rows_read));
      counts.rowsWritten += rowsWritten;
      raise('maxRowsWrittenPerBatch', rowsWritten);
      await waitInLine(binding, rowsWritten);
      if (fault?.kind === 'd1-commits-then-stalls') await healed(fault);
      if (fault?.kind === 'd1-commits-then-fails') {
        throw new Error('D1_ERROR: Network connection lost.');
      }
      return results;
    },
  });

const onWorkersClock = (date) => new Date(fromRealTime(Number(date)));

/** The local queue's metrics on the Worker's clock, unless the test says that more is waiting. */
function queueMetrics(real) {
  const { count, oldestAt } = conditions.queueBacklog ?? {};
  if (count) return { backlogCount: count, backlogBytes: count * 100, oldestMessageTimestamp: new Date(oldestAt) };
  const oldest = real?.oldestMessageTimestamp;
  return { ...real, oldestMessageTimestamp: Number(oldest) > 0 ? onWorkersClock(oldest) : oldest };
}

export const wrapQueueBatch = (batch) =>
  override(batch, {
    messages: batch.messages.map((message) => override(message, { timestamp: onWorkersClock(message.timestamp) })),
    metadata: { metrics: queueMetrics(batch.metadata?.metrics) },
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

    async metrics() {
      counts.queueMetricsCalls++;
      const fault = takeFault('metrics', ['']);
      if (fault?.kind === 'metrics-hangs') await healed(fault);
      if (fault) throw new Error('Queue metrics failed: Internal Server Error');
      return queueMetrics(await meter.connection(() => queue.metrics()));
    },
  });

/** The request, marked as one level deeper than the invocation that sends it. */
export function deeper(meter, input, init) {
  const depth = meter.depth + 1;
  raise('maxDepth', depth);
  if (depth > conditions.depthLimit) {
    throw new Error('Subrequest depth limit exceeded. This request recursed through Workers too many times.');
  }
  const request = new Request(input, init);
  request.headers.set(DEPTH_HEADER, depth);
  return request;
}

async function callObject(stub, meter, input, init) {
  const fault = takeFault('object', [init?.body]);
  if (fault?.kind === 'object-hangs') await healed(fault);
  if (fault?.kind === 'object-overloaded') {
    throw Object.assign(new Error('Durable Object is overloaded. Too many requests queued.'), { overloaded: true });
  }
  return meter.connection(() => stub.fetch(deeper(meter, input, init)));
}

function wrapNamespace(namespace, meter) {
  const wrapStub = (stub) => override(stub, { fetch: (...args) => callObject(stub, meter, ...args) });
  return override(namespace, {
    get: (...args) => wrapStub(namespace.get(...args)),
    getByName: (...args) => wrapStub(namespace.getByName(...args)),
    jurisdiction: (...args) => wrapNamespace(namespace.jurisdiction(...args), meter),
  });
}

const wrapService = (service, meter) =>
  override(service, { fetch: (...args) => meter.call(() => service.fetch(deeper(meter, ...args))) });

const WRAPPERS = {
  D1Database: wrapDatabase,
  WorkerQueue: wrapQueue,
  Fetcher: wrapService,
  DurableObjectNamespace: wrapNamespace,
};

export const wrapEnv = (env, meter) =>
  Object.fromEntries(
    Object.entries(env).map(([name, value]) => [
      name,
      WRAPPERS[value?.constructor?.name]?.(value, meter, name) ?? value,
    ]),
  );
