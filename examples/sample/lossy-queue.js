// The local queue never loses a message. This Worker stands between the producer Worker and inorder, and loses one.

export default {
  /**
   * @param {{ messages: { body: string }[] }} batch Each body is JSON: an envelope, or a list of them.
   * @param {{ LOSE: string, QUEUE: { send(message: unknown): Promise<unknown> } }} env
   */
  async queue(batch, env) {
    const envelopes = batch.messages.flatMap(({ body }) => JSON.parse(body));
    for (const envelope of envelopes) {
      if (envelope.body !== env.LOSE) await env.QUEUE.send(envelope);
    }
  },
};
