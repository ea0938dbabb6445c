import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

/** A webhook endpoint that checks signatures, keeps every call and answers as a test tells it. */
export class Recorder {
  /** `{payload, turn, headers, text, path, startedAt, endedAt, status}`, in order of arrival. */
  calls = [];
  /** Why calls were turned away. The harness fails a test that leaves any. */
  errors = [];
  /**
   * Answers calls that no `on` covers. Like those, it takes the turn (or the alerts)
   * and the call, and gives `{status = 200, headers, json, text, hangUp}` or nothing.
   */
  respond = () => {};
  url;

  #responders = new Map();
  #server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.#serve(request, response).catch((error) => {
      if (error.code !== 'ECONNRESET') this.errors.push(error);
      response.writeHead(500).end();
    });
  });
  #webhook;

  /** Without a secret, signatures are not checked. */
  static async start(secret) {
    const recorder = new Recorder();
    recorder.#webhook = secret && new Webhook(secret);
    await once(recorder.#server.listen(0, '127.0.0.1'), 'listening');
    recorder.url = `http://127.0.0.1:${recorder.#server.address().port}/`;
    return recorder;
  }

  on(conversationId, respond) {
    this.#responders.set(conversationId, respond);
  }

  callsFor(conversationId) {
    return this.calls.filter((call) => call.turn?.conversationId === conversationId);
  }

  /** One entry for each attempt. */
  turns(conversationId) {
    return this.callsFor(conversationId).map((call) => call.turn);
  }

  /** The seqs of each attempt, such as `[[1], [2, 3]]`. */
  seqsByTurn(conversationId) {
    return this.turns(conversationId).map((turn) => turn.messages.map(({ seq }) => seq));
  }

  seqs(conversationId) {
    return this.seqsByTurn(conversationId).flat();
  }

  bodies(conversationId) {
    return this.turns(conversationId).flatMap((turn) => turn.messages.map(({ body }) => body));
  }

  async stop() {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  async #serve(request, response) {
    const { headers, url: path } = request;
    const body = await text(request);
    if (this.#webhook) this.#webhook.verify(body, headers);
    const payload = JSON.parse(body);
    const turn = payload.type === 'turn' ? payload.data : undefined;
    const call = { payload, turn, headers, text: body, path, startedAt: Date.now() };
    this.calls.push(call);

    const respond = this.#responders.get(turn?.conversationId) ?? this.respond;
    const answer = (await respond(payload.data, call)) ?? {};
    call.endedAt = Date.now();
    if (answer.hangUp) {
      response.destroy();
      return;
    }
    call.status = answer.status ?? 200;
    const type = answer.json === undefined ? {} : { 'content-type': 'application/json' };
    response.writeHead(call.status, { ...type, ...answer.headers });
    response.end(answer.text ?? JSON.stringify(answer.json));
  }
}
