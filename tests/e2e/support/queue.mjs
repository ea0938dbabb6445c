// What one sendBatch may hold, less some room for the platform's own framing.
const BATCH_MESSAGES = 100;
const BATCH_BYTES = 200_000;

/** A plain Queue producer, which knows nothing of inorder. */
export class QueueProducer {
  #tools;
  #binding;

  constructor(tools, binding = 'QUEUE') {
    this.#tools = tools;
    this.#binding = binding;
  }

  /** `contentType` is json, text (a string), bytes (a Buffer) or v8. */
  send(body, options) {
    return this.sendAll([body], options);
  }

  /** Sends each body as a queue message of its own, in order. */
  async sendAll(bodies, { contentType = 'json', deadLetter = false } = {}) {
    const encoded = bodies.map((body) => (contentType === 'bytes' ? [...body] : body));
    const binding = deadLetter ? 'DEAD_LETTERS' : this.#binding;
    for (const batch of batches(encoded)) {
      await this.#tools.act('/queue', { bodies: batch, contentType, binding });
    }
  }
}

function* batches(bodies) {
  let batch = [];
  let bytes = 0;
  for (const body of bodies) {
    const size = Buffer.byteLength(JSON.stringify(body));
    if (batch.length === BATCH_MESSAGES || (batch.length > 0 && bytes + size > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(body);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
