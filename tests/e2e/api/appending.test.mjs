import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pathOf, pick, range, startInorder, TIME } from '../support/index.mjs';

const inorder = await startInorder();
after(() => inorder.stop());
const { api, handler } = inorder;

const post = (envelope) => api.post('/v1/messages', envelope);
const postBatch = (batch) => api.post('/v1/messages/batch', batch);
const stored = (id) => api.list(pathOf(id, '/messages'));

describe('stamped here', () => {
  test('messages are numbered from 1 and reach the handler', async () => {
    const first = await post({ conversationId: 'plain', body: { text: 'hi' } });
    assert.deepEqual([first.status, first.body], [201, { conversationId: 'plain', seq: 1, status: 'stored' }]);
    assert.equal((await api.append('plain', 'again')).seq, 2);

    await inorder.reaches('plain', { appliedSeq: 2, headSeq: 2, backlog: 0, state: 'idle' });
    assert.deepEqual(handler.bodies('plain'), [{ text: 'hi' }, 'again']);
    const [message] = await stored('plain');
    assert.deepEqual(pick(message, 'seq', 'body', 'status'), { seq: 1, body: { text: 'hi' }, status: 'applied' });
    assert.match(message.receivedAt, TIME);
  });

  test('100 racing appends to one conversation get 1 to 100', async () => {
    const answers = await Promise.all(range(1, 100).map((n) => api.append('race', n)));
    const bySeq = answers.map(({ seq }, i) => ({ seq, body: i + 1 })).sort((a, b) => a.seq - b.seq);
    assert.deepEqual(
      bySeq.map(({ seq }) => seq),
      range(1, 100),
    );

    await inorder.reaches('race', { appliedSeq: 100 });
    assert.deepEqual(
      handler.bodies('race'),
      bySeq.map(({ body }) => body),
    );
  });

  test('racing batches, small and large, each get consecutive seqs', async () => {
    const batches = range(1, 12).map((n) =>
      range(1, 5).map(() => ({ conversationId: 'batch-race', body: n % 3 ? n : 'x'.repeat(60_000) })),
    );
    const seqs = (await Promise.all(batches.map((batch) => api.appendAll(batch)))).map((results) =>
      results.map(({ seq }) => seq),
    );
    assert.deepEqual(seqs.sort((a, b) => a[0] - b[0]).flat(), range(1, 60));
    await inorder.reaches('batch-race', { appliedSeq: 60 });
    assert.deepEqual(handler.seqs('batch-race'), range(1, 60));
  });

  test('equal bodies alone never make a duplicate', async () => {
    const answers = [await api.append('yes', 'Yes'), await api.append('yes', 'Yes')];
    assert.deepEqual(
      answers.map(({ seq, status }) => [seq, status]),
      [
        [1, 'stored'],
        [2, 'stored'],
      ],
    );
  });

  test('an absent body means null', async () => {
    await api.append('bare');
    await inorder.reaches('bare', { appliedSeq: 1 });
    assert.deepEqual(handler.bodies('bare'), [null]);
  });

  test('a bad request that races with good ones fails alone', async () => {
    await api.append('theirs', 'x', { seq: 1 });
    const answers = await Promise.all(range(1, 40).map((n) => post({ conversationId: n % 2 ? 'theirs' : 'ours' })));
    assert.deepEqual(
      answers.map(({ status }) => status),
      range(1, 40).map((n) => (n % 2 ? 409 : 201)),
    );
    assert.equal((await api.conversation('ours')).headSeq, 20);
  });
});

describe('batches', () => {
  const forms = {
    'an object': (envelopes) => ({ messages: envelopes }),
    'a bare array': (envelopes) => envelopes,
    'JSON Lines': (envelopes) => envelopes.map((envelope) => JSON.stringify(envelope)).join('\n'),
  };
  for (const [name, encode] of Object.entries(forms)) {
    test(`${name} is stamped in array order`, async () => {
      const [a, b] = [`${name} a`, `${name} b`];
      const response = await postBatch(encode([a, b, a].map((conversationId, body) => ({ conversationId, body }))));
      assert.equal(response.status, 200);
      assert.deepEqual(response.body.results, [
        { conversationId: a, seq: 1, status: 'stored' },
        { conversationId: b, seq: 1, status: 'stored' },
        { conversationId: a, seq: 2, status: 'stored' },
      ]);
      assert.deepEqual(
        (await stored(a)).map(({ body }) => body),
        [0, 2],
      );
    });
  }

  const faults = [
    ['a bad field', { conversationId: '' }, 422, 'invalid_field'],
    ['an unknown field', { conversationId: 'x', text: 'hi' }, 422, 'unknown_field'],
    ['a conflict with the log', { conversationId: 'numbered', body: 'other', seq: 1 }, 409, 'seq_conflict'],
    ['the wrong kind of stamping', { conversationId: 'numbered' }, 409, 'stamping_mismatch'],
  ];
  for (const [name, bad, status, code] of faults) {
    test(`${name} refuses the whole batch, names its index and uses up no seq`, async () => {
      await api.append('numbered', 'first', { seq: 1 });
      const good = { conversationId: `around ${name}` };
      assert.equal(assertProblem(await postBatch([good, good, bad, good]), status, code).index, 2);
      assert.equal(await api.conversation(good.conversationId), undefined);
      assert.equal((await post(good)).body.seq, 1);
    });
  }

  test('the first envelope of a batch decides the stamping for those after it', async () => {
    const response = await postBatch([{ conversationId: 'mixed' }, { conversationId: 'mixed', seq: 2 }]);
    assert.equal(assertProblem(response, 409, 'stamping_mismatch').index, 1);
  });

  test('one seq twice in a batch is a duplicate, or a conflict if the bodies differ', async () => {
    const twice = (conversationId, second) => ['a', second].map((body) => ({ conversationId, seq: 1, body }));
    const results = await api.appendAll(twice('twice', 'a'));
    assert.deepEqual(
      results.map(({ status }) => status),
      ['stored', 'duplicate'],
    );
    assert.equal(assertProblem(await postBatch(twice('clash', 'b')), 409, 'seq_conflict').index, 1);
  });
});

describe("the producer's own numbers", () => {
  test('a conversation keeps the stamping of its first message', async () => {
    await api.append('here', 1);
    await api.append('there', 1, { seq: 1 });
    assertProblem(await post({ conversationId: 'here', seq: 2 }), 409, 'stamping_mismatch');
    assertProblem(await post({ conversationId: 'there' }), 409, 'stamping_mismatch');
  });

  test('a seq again is a duplicate if its JSON is equal, and otherwise the first stands', async () => {
    await post('{"conversationId": "again", "seq": 1, "body": {"a": 1, "b": ["é"]}}');
    const same = await post('{"conversationId":"again","seq":1,"body":{"b":["\\u00e9"],"a":1}}');
    assert.deepEqual([same.status, same.body], [200, { conversationId: 'again', seq: 1, status: 'duplicate' }]);
    assertProblem(await post({ conversationId: 'again', seq: 1, body: { a: 2, b: ['é'] } }), 409, 'seq_conflict');

    await inorder.flush();
    assert.deepEqual(handler.bodies('again'), [{ a: 1, b: ['é'] }]);
  });

  test('a conversation may start at 0', async () => {
    await api.append('zero', 'b', { seq: 1, startSeq: 0 });
    await api.append('zero', 'a', { seq: 0, startSeq: 0 });
    await inorder.reaches('zero', { appliedSeq: 1 });
    assert.deepEqual(handler.seqs('zero'), [0, 1]);
  });

  test('a seq below the start is refused', async () => {
    assertProblem(await post({ conversationId: 'early', seq: 0 }), 422, 'seq_before_start');
    await api.append('early', 'x', { seq: 10, startSeq: 10 });
    assertProblem(await post({ conversationId: 'early', seq: 9, startSeq: 10 }), 422, 'seq_before_start');
    assertProblem(await post({ conversationId: 'early', seq: 9 }), 422, 'seq_before_start');
  });

  const onlyWithoutSeq = { idempotencyKey: 'k', expectedSeq: 0, lockToken: 't', parentSeq: 0, deliver: false };
  for (const [field, value] of Object.entries(onlyWithoutSeq)) {
    test(`${field} is refused beside seq`, async () => {
      const problem = assertProblem(
        await post({ conversationId: 'both', seq: 1, [field]: value }),
        422,
        'invalid_field',
      );
      assert.match(problem.detail, new RegExp(field));
    });
  }

  test('startSeq is refused without seq', async () => {
    const problem = assertProblem(await post({ conversationId: 'both', startSeq: 1 }), 422, 'invalid_field');
    assert.match(problem.detail, /startSeq/);
  });
});
