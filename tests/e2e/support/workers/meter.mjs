// Counts what only production limits or bills.

import { AsyncLocalStorage } from 'node:async_hooks';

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
  queueMetricsCalls: 0,
  maxQueueMessageBytes: 0,
  maxQueueBatchBytes: 0,
  objectRequests: 0,
  alarms: 0,
  objectsAlarmed: 0,
  fetches: 0,
  faultsInjected: 0,
  // A D1 batch is one query, however many statements it holds.
  maxQueriesPerInvocation: 0,
  maxSubrequestsPerInvocation: 0,
  // Per object. Calls go to handlers; connections are those, D1, the queue and other objects.
  maxCallsWaiting: 0,
  maxConnectionsWaiting: 0,
  // The longest chain of Workers and objects, each called by the one before.
  maxDepth: 0,
});

export let counts = zeroCounts();

export function resetCounts() {
  counts = zeroCounts();
}

export function raise(name, value) {
  counts[name] = Math.max(counts[name], value);
}

/** Carries the depth to the callee. A test's handler passes it on when it calls back. */
export const DEPTH_HEADER = 'x-probe-depth';

/**
 * The account of one Worker invocation or one object. As in workerd, an object's
 * subrequests belong to the latest request or alarm that reached it, and inherit its depth.
 */
export class Meter {
  static current = new AsyncLocalStorage();
  queries = 0;
  subrequests = 0;
  calls = 0;
  connections = 0;
  depth = 0;

  /** `event` is a request, or anything else that starts a chain of calls afresh. */
  invoke(event, handle) {
    this.queries = 0;
    this.subrequests = 0;
    this.depth = Number(event?.headers?.get(DEPTH_HEADER) ?? 0);
    return Meter.current.run(this, handle);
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

  query(open) {
    raise('maxQueriesPerInvocation', ++this.queries);
    return this.connection(open);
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
