import { gate, pathOf, range, until } from '../support/index.mjs';
import { routeOf } from './browser.mjs';

export const SCENE_SETTINGS = { GAP_TIMEOUT: '200ms', ON_GAP: 'block', RETRY_DELAYS: '30m' };

/** What `stageScene` needs. */
export const BUSY_SETTINGS = {
  ...SCENE_SETTINGS,
  INORDER_STREAMS: JSON.stringify({ chat: { onNewMessage: 'restart' }, crm: {}, meters: { onGap: 'skip' } }),
};

export const GAPPED = 'sms:+15550142';
export const FAILED = 'order-88213';
const METER = 'meters:DE-0042';
export const LONG_ID = `tenant/${'0123456789abcdef'.repeat(14)}`;

const TEXTS = [
  'Hi, can I move my appointment?',
  'Thursday would be best',
  'Morning if you have it',
  'Oh and it is for two people',
  'Both of us',
  'Yes please, book it',
  'Do I need to bring anything?',
  'And is there parking?',
  'Never mind, found it on the site',
  'Thanks!',
  'One more thing',
  'Can I pay by card?',
];

/** Numbered by their producer, so that leaving one out makes a gap. */
export const sendSeqs = (inorder, conversationId, seqs) =>
  inorder.api.appendAll(seqs.map((seq) => ({ conversationId, seq, body: { text: TEXTS[(seq - 1) % TEXTS.length] } })));

/** Uses up both attempts of the next turn, whose handler must be failing. */
export async function exhaust(inorder, conversationId) {
  const { turn } = await inorder.reaches(conversationId, { state: 'retrying' });
  await inorder.api.act(`/v1/turns/${turn.id}/retry`);
  await inorder.reaches(conversationId, { state: 'failed' });
}

/** Leaves a conversation blocked by one failed turn that holds these bodies. */
export async function failTurn(inorder, conversationId, ...bodies) {
  inorder.handler.on(conversationId, () => ({ status: 500, text: 'out of stock' }));
  await inorder.api.appendAll(bodies.map((body) => ({ conversationId, body })));
  await exhaust(inorder, conversationId);
}

/** Sends an envelope with a misspelt field through the queue, and gives the reject that it becomes. */
export async function rejectOf(inorder, conversationId, seq = 1) {
  const isIt = (reject) => reject.conversationId === conversationId && reject.payload.seq === seq;
  await inorder.queue.send({ conversationId, seq, bodie: `for ${conversationId}` });
  const [reject] = await inorder.listed('/v1/rejects', {}, isIt);
  return reject;
}

/** Sends seqs around one hole, and has the conversation go on without it. Gives the gap's id. */
export async function skipHole(inorder, conversationId, seqs) {
  await sendSeqs(inorder, conversationId, seqs);
  const { gapId } = await inorder.reaches(conversationId, { state: 'gap' });
  await inorder.api.act(`/v1/gaps/${gapId}/skip`);
  await inorder.reaches(conversationId, { appliedSeq: seqs.at(-1) });
  return gapId;
}

/** Has the handler answer 503 to a stream until that is held. Gives the ids of the conversations. */
export async function holdStream(inorder, stream) {
  const ids = range(1, 10).map((n) => `${stream}:account-${n}`);
  for (const id of ids) inorder.handler.on(id, () => ({ status: 503, text: 'down for maintenance' }));
  await inorder.api.appendAll(ids.map((conversationId) => ({ conversationId, body: 'sync' })));
  await inorder.listed('/v1/alerts', { kind: 'outage', stream });
  return ids;
}

/** Sends a second message while the handler still has the first, in a stream that restarts turns. */
export async function supersede(inorder, conversationId) {
  const first = gate();
  inorder.handler.on(conversationId, ({ messages }) => (messages.length === 1 ? first.opened : undefined));
  await inorder.api.append(conversationId, 'Book me a table');
  await until(() => inorder.handler.turns(conversationId).length === 1);
  await inorder.api.append(conversationId, 'For four, I mean');
  await inorder.reaches(conversationId, { appliedSeq: 2 });
  first.open();
}

async function stageLongSeqs(inorder) {
  const startSeq = 4_000_000_000;
  const send = (...steps) =>
    inorder.api.appendAll(
      steps.map((step) => ({ conversationId: METER, startSeq, seq: startSeq + step, body: { kWh: step } })),
    );
  await send(0, 1, 9);
  await inorder.reaches(METER, { appliedSeq: startSeq + 9 });
  await send(3, 4, 7);
}

async function stageGaps(inorder) {
  const replies = ['Thursday at 10:00 is free. Shall I book it?', 'Booked. Just bring your card.'];
  inorder.handler.on(GAPPED, () => ({ json: { reply: replies.shift() } }));
  await skipHole(inorder, GAPPED, [1, 2, 3, 6, 7]);
  await sendSeqs(inorder, GAPPED, [5, 10, 11, 12]);

  await sendSeqs(inorder, LONG_ID, [90_000]);
  await sendSeqs(inorder, 'device-7731', [2]);
  for (const id of [GAPPED, LONG_ID, 'device-7731']) await inorder.reaches(id, { state: 'gap' });
  await sendSeqs(inorder, 'device-7731', [1]);
}

async function stageTurns(inorder, slow) {
  const { api, handler } = inorder;
  handler.on(FAILED, () => ({ status: 500, text: 'TypeError: Cannot read properties of undefined (reading "sku")' }));
  handler.on('invoice-2207', () => ({ status: 503, text: 'upstream model overloaded' }));
  handler.on('agent-run-41', () => slow.opened);
  const events = ['created', 'item_added', 'paid'];
  await api.appendAll(events.map((event) => ({ conversationId: FAILED, body: { event, total: 59.9 } })));
  await api.append('invoice-2207', { event: 'issued' });
  await api.append('agent-run-41', 'Summarise the incident');
  await exhaust(inorder, FAILED);
  await inorder.reaches('invoice-2207', { state: 'retrying' });
  await inorder.reaches('agent-run-41', { state: 'running' });
}

/** Fills every screen by real traffic. Returns a function that ends the one turn left running. */
export async function stageScene(inorder) {
  const { api, queue } = inorder;
  const slow = gate();
  await stageGaps(inorder);
  await stageTurns(inorder, slow);

  await api.appendAll(range(1, 70).map((n) => ({ conversationId: 'room/general', body: `Message ${n}` })));
  await inorder.reaches('room/general', { state: 'idle' });
  await api.act(pathOf('room/general', '/pause'));
  await api.append('room/general', 'Is anyone there?');

  await queue.send({ conversationId: 'device-7731', seq: 3, temperature: 21.5 });
  await queue.send('not json at all', { contentType: 'text' });
  await queue.send(Buffer.from([0xff, 0xfe, 0, 1]), { contentType: 'bytes' });
  await until(async () => (await api.list('/v1/rejects')).length === 3);
  const [alert] = await api.list('/v1/alerts', { kind: 'late' });
  await api.act(`/v1/alerts/${alert.id}/ack`);
  await stageLongSeqs(inorder);
  await supersede(inorder, 'chat:ada');
  await holdStream(inorder, 'crm');
  return slow.open;
}

/** Each screen's route, and text that shows once the scene is on it. */
export const SCREENS = [
  ['/', 'Waiting for seqs 8–9'],
  ['/?range=day', 'in steps of 15 minutes'],
  ['/conversations', 'agent-run-41'],
  ['/conversations?state=stuck', FAILED],
  ['/conversations?state=idle&q=dev', 'device-7731'],
  [routeOf(GAPPED), 'Shall I book it?'],
  [routeOf(FAILED), 'item_added'],
  [routeOf(LONG_ID), 'Has not arrived'],
  [routeOf('room/general'), 'Is anyone there?'],
  [routeOf('agent-run-41'), 'Summarise the incident'],
  [`${routeOf(METER)}?seq=4000000005`, 'Only a replay delivers it'],
  [routeOf('chat:ada'), 'Restarted with a newer message'],
  [routeOf('device-7731'), 'unknown_field'],
  [routeOf('nobody'), 'No such conversation'],
  ['/gaps', GAPPED],
  ['/gaps?status=missing', METER],
  ['/gaps?status=late&stream=meters', '3 late messages'],
  ['/gaps?status=skipped', '1 came late'],
  ['/gaps?status=filled', 'device-7731'],
  ['/turns', FAILED],
  ['/turns?status=retrying', 'invoice-2207'],
  ['/turns?status=running', 'agent-run-41'],
  ['/rejects', 'unknown_field'],
  ['/rejects/1', 'All rejects'],
  ['/alerts', FAILED],
  ['/alerts?status=acknowledged', GAPPED],
  ['/streams?stream=crm', 'HTTP 503'],
  ['/nowhere', 'No such page'],
];

export const EMPTY_SCREENS = [
  ['/', 'No open gaps'],
  ['/conversations', 'No conversations yet'],
  ['/conversations?q=x', 'No conversation matches'],
  ['/gaps', 'No open gaps'],
  ['/gaps?status=late&conversation=x', 'Nothing matches'],
  ['/turns', 'No failed turns'],
  ['/rejects', 'No rejects'],
  ['/alerts', 'No new alerts'],
];
