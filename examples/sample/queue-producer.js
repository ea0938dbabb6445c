// A plain Queue producer. It needs no library: it numbers its own messages, and sends each as
// { conversationId, seq, body }. On purpose, it does to them what a real queue may do.

const EVENTS = ['created', 'paid', 'picked', 'packed', 'labelled', 'shipped', 'delivered', 'rated'];

// Shuffled, with 3 doubled and 5 dropped.
const SEND_ORDER = [2, 1, 4, 3, 3, 7, 6, 8];

export default {
  /**
   * Makes send number `step`, and answers with what it sent, or with null after the last.
   * @param {Request} request
   * @param {{ QUEUE: { send(message: unknown): Promise<unknown> } }} env
   */
  async fetch(request, env) {
    const { conversationId, step } = /** @type {{ conversationId: string, step: number }} */ (await request.json());
    const seq = SEND_ORDER[step];
    if (seq === undefined) return Response.json(null);

    const envelope = { conversationId, seq, body: EVENTS[seq - 1] };
    await env.QUEUE.send(envelope);
    return Response.json(envelope);
  },
};
