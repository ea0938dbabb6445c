// examples/sms-assistant, installed as its README says, with stand-ins for Twilio's API and the model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, beforeEach, test } from 'node:test';
import twilio from 'twilio';
import { copyCheckout, launch, run, SHELL_ENV, serve, workerFrom } from '../client/support.mjs';
import { codeBlocks, readPage } from '../support/docs.mjs';
import { gate, pathOf, pick, range, startInorder, TOKENS, until } from '../support/index.mjs';
import { readBindings } from '../support/project.mjs';

const EXAMPLE = 'examples/sms-assistant';
const [ACCOUNT, AUTH_TOKEN, OURS] = ['ACtest', 'twilio-secret', '+15550100'];

const checkout = copyCheckout(EXAMPLE, 'tsconfig.json');
after(() => fs.rmSync(path.dirname(checkout), { recursive: true }));
const cwd = path.join(checkout, EXAMPLE);
await run('sh', ['-ec', codeBlocks(`${EXAMPLE}/README.md`, 'sh')[0]], { cwd: checkout, env: SHELL_ENV });

const gateway = await workerFrom('gateway', path.join(cwd, 'src/gateway.ts'), {
  ...pick(readBindings(path.join(cwd, 'wrangler.toml')), 'serviceBindings', 'queueProducers', 'queueConsumers'),
  bindings: { INORDER_TOKEN: TOKENS.producer, TWILIO_AUTH_TOKEN: AUTH_TOKEN },
});
const documented = readPage(`${EXAMPLE}/README.md`).matchAll(/\| `([A-Z_]+)=(\w+)`/g);
const settings = {
  ...Object.fromEntries(Array.from(documented, ([, name, value]) => [name, value])),
  TURN_QUIET: '0',
  RETRY_DELAYS: '0,0',
  PULL_TOKEN: 'pull-sms',
};
const inorder = await startInorder({ delivery: 'pull', settings, workers: [gateway], probe: true });
after(() => inorder.stop());

let prompts, sent, think, carry;
beforeEach(() => {
  [prompts, sent] = [[], []];
  think = (messages) => `Re: ${messages.at(-1).content}`;
  carry = () => Response.json({ sid: 'SMout' }, { status: 201 });
});
const services = await serve(async ({ url, headers, body }) => {
  if (url === '/v1/chat/completions' && headers.authorization === 'Bearer model-key') {
    const { model, messages } = JSON.parse(body);
    prompts.push({ model, messages });
    const content = await think(messages);
    return content instanceof Response
      ? content
      : Response.json({ choices: [{ message: { role: 'assistant', content } }] });
  }
  const signedIn = headers.authorization === `Basic ${btoa(`${ACCOUNT}:${AUTH_TOKEN}`)}`;
  if (url === `/2010-04-01/Accounts/${ACCOUNT}/Messages.json` && signedIn) {
    sent.push(Object.fromEntries(new URLSearchParams(body)));
    return carry();
  }
  return new Response(null, { status: 404 });
});
after(services.stop);

const MODEL = { MODEL: 'small', MODEL_BASE_URL: `${services.url}/v1/`, MODEL_API_KEY: 'model-key' };
function startAssistant(t, model = MODEL) {
  const [, ...args] = JSON.parse(fs.readFileSync(path.join(cwd, 'package.json'))).scripts.start.split(' ');
  const twilioEnv = { TWILIO_BASE_URL: services.url, TWILIO_ACCOUNT_SID: ACCOUNT, TWILIO_AUTH_TOKEN: AUTH_TOKEN };
  const env = { INORDER_URL: inorder.url, INORDER_TOKEN: settings.PULL_TOKEN, ...twilioEnv, ...model };
  const assistant = launch(args, { cwd, env });
  // Not SIGKILL, which could leave a claim waiting for the next test's turn.
  t.after(() => assistant.stop());
  return assistant;
}

let texts = 0;
function text(From, Body, { fields, token = AUTH_TOKEN, tamper } = {}) {
  const form = { MessageSid: `SM${++texts}`, AccountSid: ACCOUNT, From, To: OURS, Body, NumMedia: '0', ...fields };
  const signature = twilio.getExpectedTwilioSignature(token, `${inorder.urlOf('gateway')}/sms?via=a%20b`, form);
  const headers = { 'content-type': 'application/x-www-form-urlencoded', 'x-twilio-signature': signature };
  return inorder.apiOf('gateway').post('/sms?via=a%20b', `${new URLSearchParams({ ...form, ...tamper })}`, { headers });
}
const answered = (from, appliedSeq) => inorder.reaches(`${OURS}:${from}`, { appliedSeq });
const turnsOf = (from) => inorder.api.list(pathOf(`${OURS}:${from}`, '/turns'));

test('the gateway stores nothing that Twilio did not sign', async () => {
  assert.equal((await text('+1000', 'hi', { token: 'guess' })).status, 403);
  assert.equal((await text('+1000', 'hi', { tamper: { Body: 'ho' } })).status, 403);
  assert.equal((await inorder.apiOf('gateway').post('/sms', 'From=%2B1000')).status, 403);
  assert.equal((await text('+1000', 'hi', { fields: { MessageSid: '' } })).status, 400);
  assert.equal((await inorder.api.read('/v1/stats')).backlog, 0);
});

test('a burst gets one answer, with its media and the history, though Twilio delivers it twice', async (t) => {
  const media = {
    MessageSid: 'MM1',
    NumMedia: '1',
    MediaUrl0: `${services.url}/m?a=1`,
    MediaContentType0: 'image/png',
  };
  const first = await text('+1001', 'Grüße + 😀\nline two');
  assert.deepEqual([first.status, first.headers['content-type'], first.text], [200, 'text/xml', '<Response/>']);
  for (const _copy of [1, 2]) assert.equal((await text('+1001', '', { fields: media })).status, 200);
  startAssistant(t);
  await answered('+1001', 2);
  const burst = `Grüße + 😀\nline two\n[image/png at ${media.MediaUrl0}]`;
  assert.deepEqual(sent, [{ From: OURS, To: '+1001', Body: `Re: ${burst}` }]);

  await text('+1001', 'and then?');
  await answered('+1001', 3);
  assert.equal(prompts[1].model, 'small');
  assert.deepEqual(prompts[1].messages.slice(1), [
    { role: 'user', content: burst },
    { role: 'assistant', content: `Re: ${burst}` },
    { role: 'user', content: 'and then?' },
  ]);
});

test('four people are answered at once, and a stop finishes their answers', async (t) => {
  const people = range(1, 5).map((n) => `+200${n}`);
  for (const from of people) await text(from, 'hi');
  const slow = gate();
  think = () => slow.opened.then(() => 'hello');
  const assistant = startAssistant(t);
  await until(() => prompts.length === 4);
  const stopped = assistant.stop();
  await until(() => /Finishing/.test(assistant.output));
  slow.open();
  assert.equal(await stopped, 0);
  assert.deepEqual(sent.map(({ To }) => To).sort(), people.slice(0, 4));
  assert.equal((await inorder.api.conversation(`${OURS}:${people[4]}`)).state, 'ready');
  await inorder.api.delete(`/v1/conversations/${encodeURIComponent(`${OURS}:${people[4]}`)}`);
});

test('a send that fails is repeated without asking the model again, unless the number has opted out', async (t) => {
  const answers = [Response.json({ code: 20500 }, { status: 500 }), Response.json({}, { status: 201 })];
  carry = () => answers.shift() ?? Response.json({ code: 21610 }, { status: 400 });
  think = () => '😀'.repeat(1000);
  await text('+3001', 'hi');
  startAssistant(t);
  await answered('+3001', 1);
  const cut = `${'😀'.repeat(798)}...`;
  assert.deepEqual([prompts.length, sent.map(({ Body }) => Body)], [1, [cut, cut]]);

  await text('+3002', 'STOP');
  await answered('+3002', 1);
  const [failed] = await turnsOf('+3002');
  assert.deepEqual([failed.attempt, failed.lastError], [1, 'Twilio answered HTTP 400, error 21610.']);
});

test('with no model it echoes, and says so', async (t) => {
  await text('+4001', 'anyone there?');
  const assistant = startAssistant(t, {});
  await answered('+4001', 1);
  assert.deepEqual([prompts, sent[0].Body], [[], 'No model is set, so this is an echo:\nanyone there?']);
  assert.match(assistant.output, /MODEL is not set/);
});

test('a correction restarts the answer, and the stale one is never sent', async (t) => {
  const stale = gate();
  think = (messages) =>
    prompts.length === 1 ? stale.opened.then(() => 'Booked for Monday') : `Re: ${messages.at(-1).content}`;
  await text('+5001', 'Book Monday');
  const assistant = startAssistant(t);
  await until(() => prompts.length === 1);
  await text('+5001', 'no, Tuesday');
  stale.open();
  await answered('+5001', 2);
  await assistant.stop();
  assert.deepEqual(
    sent.map(({ Body }) => Body),
    ['Re: Book Monday\nno, Tuesday'],
  );
  assert.doesNotMatch(assistant.output, /failed/);
});

test("a model's refusal is not retried, and its overload is", async (t) => {
  const attempts = { 400: 1, 401: 1, 404: 1, 429: 3, 500: 3 };
  think = (messages) => new Response(null, { status: Number(messages.at(-1).content) });
  startAssistant(t);
  for (const [status, attempt] of Object.entries(attempts)) {
    await text(`+6${status}`, status);
    await answered(`+6${status}`, 1);
    const [turn] = await turnsOf(`+6${status}`);
    assert.deepEqual(
      [turn.status, turn.attempt, turn.lastError],
      ['failed', attempt, `The model answered HTTP ${status}.`],
    );
  }
});

test('a text that comes while D1 is down is answered once it is back', async (t) => {
  t.after(() => inorder.probe.heal());
  await inorder.probe.inject('d1-fails');
  assert.equal((await text('+7001', 'still there?')).status, 200);
  await inorder.probe.heal();
  startAssistant(t);
  await answered('+7001', 1);
  assert.deepEqual(sent, [{ From: OURS, To: '+7001', Body: 'Re: still there?' }]);
});
