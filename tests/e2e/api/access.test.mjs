import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { assertProblem, startInorder, startInorderFor, TOKENS } from '../support/index.mjs';

const PULL_TOKEN = 'pull-20d7';
const inorder = await startInorder({
  delivery: 'pull',
  settings: { API_TOKEN: `${TOKENS.admin}, the-next-token`, PULL_TOKEN },
});
after(() => inorder.stop());
const { api } = inorder;

const PUBLIC = ['GET /', 'GET /healthz', 'GET /openapi.json'];
const SIGNED = ['POST /v1/source'];
const PRODUCING = [
  'POST /v1/streams/{id}/messages',
  'POST /v1/messages',
  'POST /v1/messages/batch',
  'POST /v1/conversations/{id}/lock',
  'POST /v1/conversations/{id}/lock/heartbeat',
  'POST /v1/conversations/{id}/lock/release',
];
const READING = [
  'GET /v1/conversations',
  'GET /v1/conversations/{id}',
  'GET /v1/conversations/{id}/messages',
  'GET /v1/conversations/{id}/leaves',
  'GET /v1/conversations/{id}/turns',
  'GET /v1/conversations/{id}/fates',
  'GET /v1/conversations/{id}/reply',
  'GET /v1/gaps/{id}',
  'GET /v1/rejects/{id}',
  'GET /v1/streams',
  'GET /v1/streams/{id}/upcoming',
  'GET /v1/turns',
  'GET /v1/turns/{id}',
  'GET /v1/gaps',
  'GET /v1/rejects',
  'GET /v1/alerts',
  'GET /v1/stats',
  'GET /v1/stats/series',
  'GET /metrics',
];
const PULLING = [
  'POST /v1/turns/claim',
  ...['heartbeat', 'commit', 'complete', 'fail'].map((action) => `POST /v1/turns/{id}/${action}`),
];
const OPERATING = [
  ...['retry', 'skip'].flatMap((action) => [`POST /v1/turns/${action}`, `POST /v1/turns/{id}/${action}`]),
  ...['replay', 'pause', 'resume', 'cancel', 'truncate', 'lower-mark'].map(
    (action) => `POST /v1/conversations/{id}/${action}`,
  ),
  ...['replay', 'dismiss'].flatMap((action) => [`POST /v1/gaps/${action}`, `POST /v1/gaps/{id}/${action}`]),
  ...['retry', 'discard'].map((action) => `POST /v1/rejects/${action}`),
  ...['pause', 'resume', 'rebuild'].map((action) => `POST /v1/streams/{id}/${action}`),
  'GET /v1/diagnosis',
  'DELETE /v1/conversations/{id}',
  'POST /v1/gaps/{id}/skip',
  'POST /v1/rejects/{id}/retry',
  'DELETE /v1/rejects/{id}',
  'POST /v1/alerts/{id}/ack',
  'POST /v1/alerts/ack',
];
const ANY_TOKEN = ['GET /v1/access'];
const GUARDED = [...ANY_TOKEN, ...PRODUCING, ...READING, ...PULLING, ...OPERATING];

function call(token, route, api = inorder.api) {
  const [method, path] = route.split(' ');
  return api.as(token).request(method, path.replace('{id}', '1'), method === 'POST' ? {} : undefined);
}

async function assertAllowed(token, route) {
  const { status, text } = await call(token, route);
  assert.ok(status < 500 && ![401, 403, 405].includes(status), `${route}: ${status} ${text}`);
}

test('the lists above cover every route of the OpenAPI document', async () => {
  const { paths } = await api.as().read('/openapi.json');
  const documented = Object.entries(paths).flatMap(([path, item]) =>
    ['get', 'post', 'put', 'patch', 'delete']
      .filter((method) => method in item)
      .map((method) => `${method.toUpperCase()} ${path.replace(/\{\w+\}/, '{id}')}`),
  );
  assert.deepEqual(documented.sort(), [...PUBLIC, ...SIGNED, ...GUARDED].sort());
});

const holders = [
  ['the API token', TOKENS.admin, GUARDED],
  ['a second API token', 'the-next-token', GUARDED],
  ['the producer token', TOKENS.producer, [...ANY_TOKEN, ...PRODUCING]],
  ['the read token', TOKENS.read, [...ANY_TOKEN, ...READING]],
  ['the pull token', PULL_TOKEN, [...ANY_TOKEN, ...PULLING]],
];
for (const [name, token, allowed] of holders) {
  test(`${name} opens its own routes and no others`, async () => {
    for (const route of [...PUBLIC, ...allowed]) await assertAllowed(token, route);
    for (const route of GUARDED.filter((other) => !allowed.includes(other))) {
      assertProblem(await call(token, route), 403, 'forbidden');
    }
  });
}

const strangers = [
  ['no token', undefined],
  ['a wrong token', 'wrong'],
  ['the start of a token', TOKENS.admin.slice(0, -1)],
  ['a token in capitals', TOKENS.admin.toUpperCase()],
  ['the whole comma-separated list', `${TOKENS.admin}, the-next-token`],
];
for (const [name, token] of strangers) {
  test(`${name} opens only the public routes`, async () => {
    for (const route of PUBLIC) assert.equal((await call(token, route)).status, 200, route);
    for (const route of GUARDED) {
      const response = await call(token, route);
      assertProblem(response, 401, 'unauthorized');
      assert.match(response.headers['www-authenticate'], /^Bearer/);
    }
  });
}

test('the scheme may be in any letter case', async () => {
  const response = await api.as().get('/v1/stats', { headers: { authorization: `bearer ${TOKENS.read}` } });
  assert.equal(response.status, 200);
});

test('a browser on another origin is let in only if CORS_ORIGINS lists it', async (t) => {
  const inorder = await startInorderFor(t);
  const { api } = inorder;
  const [listed, other] = ['https://app.example', 'https://other.example'];
  const allowed = async (method, origin) => {
    const headers = { origin, 'access-control-request-method': 'GET' };
    const response = await api.as().request(method, '/v1/stats', undefined, { headers });
    return response.headers['access-control-allow-origin'];
  };
  assert.equal(await allowed('OPTIONS', listed), undefined);
  await inorder.restart({ CORS_ORIGINS: listed });
  for (const method of ['OPTIONS', 'GET']) {
    assert.deepEqual([await allowed(method, listed), await allowed(method, other)], [listed, undefined]);
  }
});

test('an empty entry in the list is not a token', async (t) => {
  const { api } = await startInorderFor(t, { settings: { API_TOKEN: `${TOKENS.admin},`, READ_TOKEN: '' } });
  for (const authorization of ['Bearer', 'Bearer  ', '']) {
    assertProblem(await api.as().get('/v1/stats', { headers: { authorization } }), 401, 'unauthorized');
  }
  await api.read('/v1/stats');
});

test('with API_TOKEN unset every call is 401, saying so', async (t) => {
  const { api } = await startInorderFor(t, { settings: { API_TOKEN: undefined, PULL_TOKEN } });
  for (const token of [undefined, PULL_TOKEN, ...Object.values(TOKENS)]) {
    for (const route of GUARDED)
      assert.match(assertProblem(await call(token, route, api), 401, 'unauthorized').detail, /API_TOKEN/);
  }
});
