import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pathOf, startInorder } from '../support/index.mjs';

const inorder = await startInorder();
after(() => inorder.stop());
const { api, handler, queue } = inorder;

const BOM = '\uFEFF';
const post = (body, options) => api.post('/v1/messages', body, options);

describe('untidy input gives the same result as clean input', () => {
  // Each is the envelope {conversationId: ID, seq: 1, body: "hi"}.
  const forms = {
    'a byte-order mark': `${BOM}{"conversationId":"ID","seq":1,"body":"hi"}`,
    'CRLF and blank lines': '\r\n\r\n{\r\n\t"conversationId": "ID",\r\n\r\n"seq": 1, "body": "hi"\r\n}\r\n\r\n',
    snake_case: '{"conversation_id":"ID","seq":1,"start_seq":1,"body":"hi"}',
    PascalCase: '{"ConversationID":"ID","Seq":1,"Body":"hi"}',
    UPPER_CASE: '{"CONVERSATION_ID":"ID","SEQ":1,"BODY":"hi"}',
    'numbers as strings': '{"conversationId":"ID","seq":"1","startSeq":"1","body":"hi"}',
    'a whole number with a fraction': '{"conversationId":"ID","seq":1.0,"body":"hi"}',
    'null optional fields':
      '{"conversationId":"ID","seq":1,"body":"hi","startSeq":null,"idempotencyKey":null,"expectedSeq":null,"deliver":null}',
  };
  const ways = {
    'one append': (text) => api.act('/v1/messages', text),
    'a batch': (text) => api.act('/v1/messages/batch', text.replace('{', '[{').replace('}', '}]')),
    'queue text': (text) => queue.send(text, { contentType: 'text' }),
    'queue bytes': (text) => queue.send(Buffer.from(text), { contentType: 'bytes' }),
  };
  for (const [form, text] of Object.entries(forms)) {
    test(form, async () => {
      for (const [way, send] of Object.entries(ways)) {
        const id = `${form} in ${way}`;
        await send(text.replace('"ID"', `"${id}"`));
        await inorder.reaches(id, { appliedSeq: 1 });
        assert.deepEqual(handler.bodies(id), ['hi']);
      }
    });
  }

  test('JSON Lines with a byte-order mark, CRLF and blank lines, or with a single line', async () => {
    const line = '{"conversationId":"lines"}';
    const seqs = async (text) => (await api.act('/v1/messages/batch', text)).results.map(({ seq }) => seq);
    assert.deepEqual(await seqs(`${BOM}${line}\r\n\r\n  \r\n${line}\r\n`), [1, 2]);
    assert.deepEqual(await seqs(`${line}\n`), [3]);
  });

  test('the body is read as JSON whatever the content type says', async () => {
    for (const type of ['application/x-www-form-urlencoded', 'text/plain; charset=latin1', 'multipart/form-data']) {
      await post({ conversationId: 'typed', body: 'é' }, { headers: { 'content-type': type } });
    }
    await inorder.reaches('typed', { appliedSeq: 3 });
    assert.deepEqual(handler.bodies('typed'), ['é', 'é', 'é']);
  });

  test('an integer id means its decimal text, however long', async () => {
    assert.equal((await post('{"conversationId": 12345678901234567890}')).body.conversationId, '12345678901234567890');
    assert.equal((await api.append('12345678901234567890')).seq, 2);
    assert.equal((await post({ conversationId: -1001234 })).body.conversationId, '-1001234');
  });
});

describe('ids and bodies stay as they were sent', () => {
  test('ids in any script and with any punctuation are distinct, and work in paths', async () => {
    const ids = [
      ...['Ann', 'ann', ' ann', 'caf\u00e9', 'cafe\u0301', '007', '7', '7.0', 'null', '会话', 'محادثة', '👩‍👩‍👧'],
      ...[
        '+15551234567',
        'a/b',
        'a%2Fb',
        'a b',
        'a?b#c',
        '...',
        'a/../b',
        'a\\b',
        "'; DROP TABLE x; --",
        '"<b>',
        '$inorder',
      ],
    ];
    for (const id of ids) assert.deepEqual(await api.append(id, id), { conversationId: id, seq: 1, status: 'stored' });
    for (const id of ids) {
      await inorder.reaches(id, { conversationId: id, appliedSeq: 1 });
      assert.deepEqual(handler.bodies(id), [id]);
    }
    assert.equal((await api.read('/v1/conversations/+15551234567')).conversationId, '+15551234567');
  });

  const bodies = {
    'key order and number spellings': '{"z":1.50,"10":1e3,"2":-0,"id":12345678901234567890123,"huge":1e999}',
    'half an emoji': '"cut here \\ud83d"',
    'half an emoji in a key': '{"\\ude00":1}',
    'a NUL and a line separator': '"a\\u0000b\u2028c"',
    'a string that holds JSON': '"{\\"a\\":1}"',
    false: 'false',
  };
  for (const [name, body] of Object.entries(bodies)) {
    test(`${name}, over HTTP and on the queue`, async () => {
      const envelope = (seq) => `{"conversationId":"${name}","seq":${seq},"body":${body}}`;
      await api.act('/v1/messages', envelope(1));
      await queue.send(envelope(2), { contentType: 'text' });
      await inorder.reaches(name, { appliedSeq: 2 });

      const copies = (text) => text.split(`"body":${body}`).length - 1;
      assert.equal(
        copies(
          handler
            .callsFor(name)
            .map(({ text }) => text)
            .join(''),
        ),
        2,
      );
      assert.equal(copies((await api.get(pathOf(name, '/messages'))).text), 2);
      assert.equal((await api.act('/v1/messages', envelope(2))).status, 'duplicate');
    });
  }

  test('half an emoji in a json or v8 queue message, and in a reply', async () => {
    const half = 'cut \ud83d';
    handler.on('halves', () => ({ json: { reply: half } }));
    await queue.send({ conversationId: 'halves', seq: 1, body: half });
    await queue.send({ conversationId: 'halves', seq: 2, body: half }, { contentType: 'v8' });
    await inorder.reaches('halves', { appliedSeq: 2 });
    assert.deepEqual(handler.bodies('halves'), [half, half]);
    assert.equal((await api.list(pathOf('halves', '/turns')))[0].reply, half);
  });

  test('large numbers that differ only past the precision of a double are different bodies', async () => {
    const send = (body) => post(`{"conversationId":"precise","seq":1,"body":${body}}`);
    await send('12345678901234567890123');
    assertProblem(await send('12345678901234567890124'), 409, 'seq_conflict');
  });
});

describe('what is ambiguous or wrong is refused, and the answer names the cause', () => {
  const fields = [
    ['an unknown field', '{"conversationId":"c","text":"hi"}', 'unknown_field', /text.*body/],
    [
      'two spellings of one field',
      '{"conversationId":"c","conversation_id":"d"}',
      'invalid_field',
      /conversation_?id/i,
    ],
    ['one field twice', '{"conversationId":"c","body":1,"body":2}', 'invalid_field', /body/],
    ['no id', '{"body":1}', 'invalid_field', /conversationId/],
    ...['""', '"."', '".."', '"a\\nb"', '"a\\u0000"', '"a\\u007f"', '"\\ud83d"', '1.5', 'true', '["c"]'].map((id) => [
      `the id ${id}`,
      `{"conversationId":${id}}`,
      'invalid_field',
      /conversationId/,
    ]),
    ...['-1', '1.5', '"seven"', '""', 'true', '1e999'].map((seq) => [
      `the seq ${seq}`,
      `{"conversationId":"c","seq":${seq}}`,
      'invalid_field',
      /seq/,
    ]),
    ['a deliver that is not a boolean', '{"conversationId":"c","deliver":"maybe"}', 'invalid_field', /deliver/],
  ];
  for (const [name, text, code, cause] of fields) {
    test(name, async () => {
      assert.match(assertProblem(await post(text), 422, code).detail, cause);
      assert.equal(await api.conversation('c'), undefined);
    });
  }

  const unreadable = [
    ['nothing', '', /empty|JSON/],
    ['a cut-off request', '{"conversationId":"c","body":"', /JSON/],
    ['a form', 'conversationId=c&body=hi', /JSON/],
    ['Latin-1', Buffer.from('{"conversationId":"c","body":"é"}', 'latin1'), /UTF-8/],
  ];
  for (const [name, body, cause] of unreadable) {
    test(name, async () => {
      assert.match(assertProblem(await post(body), 400, 'invalid_json').detail, cause);
    });
  }

  test('an array sent to the single route is pointed to the batch route', async () => {
    const { status, body } = await post([{ conversationId: 'c' }]);
    assert.ok(status === 400 || status === 422);
    assert.match(body.detail, /batch/);
  });

  test('a broken line of JSON Lines is named by its index', async () => {
    const response = await api.post('/v1/messages/batch', '{"conversationId":"c"}\n\n{"conversationId":\n');
    assert.equal(assertProblem(response, 400, 'invalid_json').index, 1);
  });

  test('a path with broken percent-encoding is a 4xx', async () => {
    for (const id of ['%ff', '%00']) {
      const { status, text } = await api.get(`/v1/conversations/${id}`);
      assert.ok([400, 404, 422].includes(status), text);
    }
  });
});
