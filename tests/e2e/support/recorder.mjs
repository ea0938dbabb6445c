import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

const SIGNATURE_TOLERANCE_MS = 300_000;

/** A webhook endpoint that checks signatures, keeps every call and answers as a test tells it. */
export class Recorder {
  /** `{payload, turn, headers, text, path, startedAt, endedAt, status, aborted}`, in order of arrival. */
  calls = [];
  /** Why calls were turned away. The harness fails a test that leaves any. */
  errors = [];
  /**
   * Answers calls that no `on` covers. Like those, it takes the turn (or the alerts, or what
   * is missing) and the call, and gives `{status = 200, headers, json, text, hangUp, cutOff}` or nothing.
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
  #webhooks;
  #workersNow;

  /** A call must be signed with each of `secrets`, which commas join. `workersNow` reads the sender's clock. */
  static async start(secrets, workersNow = Date.now) {
    const recorder = new Recorder();
    recorder.#webhooks = secrets ? secrets.split(',').map((secret) => new Webhook(secret)) : [];
    recorder.#workersNow = workersNow;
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
    for (const webhook of this.#webhooks) this.#verify(webhook, body, headers);
    const payload = JSON.parse(body);
    const turn = payload.type === 'turn' ? payload.data : undefined;
    const call = { payload, turn, headers, text: body, path, startedAt: Date.now() };
    this.calls.push(call);
    response.on('close', () => {
      call.aborted = call.endedAt === undefined;
    });

    const respond = this.#responders.get(payload.data?.conversationId) ?? this.respond;
    const answer = (await respond(payload.data, call)) ?? {};
    call.endedAt = Date.now();
    if (answer.hangUp) {
      response.destroy();
      return;
    }
    call.status = answer.status ?? 200;
    const type = answer.json === undefined ? {} : { 'content-type': 'application/json' };
    response.writeHead(call.status, { ...type, ...answer.headers });
    const content = answer.text ?? JSON.stringify(answer.json);
    if (answer.cutOff) response.write(content, () => response.socket?.end());
    else response.end(content);
  }

  /** The library's own check reads this process's clock, which the Worker's may be far ahead of. */
  #verify(webhook, body, headers) {
    const sentAt = new Date(headers['webhook-timestamp'] * 1000);
    const signature = webhook.sign(headers['webhook-id'], sentAt, body);
    assert.ok(headers['webhook-signature'].split(' ').includes(signature), 'a call has a bad signature');
    const [earliest, latest] = [Date.now() - SIGNATURE_TOLERANCE_MS, this.#workersNow() + SIGNATURE_TOLERANCE_MS];
    assert.ok(sentAt >= earliest && sentAt <= latest, `a call is dated ${sentAt.toISOString()}`);
  }
}
