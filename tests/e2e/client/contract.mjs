import assert from 'node:assert/strict';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';

/** Calls the operations of an OpenAPI document, and checks both directions against it. */
export class Contract {
  operations = new Map();
  /** The operations that have given a 2xx, each with the id that was in its path. */
  succeeded = new Map();

  #document;
  #ajv = addFormats(new Ajv({ allErrors: true, allowUnionTypes: true, strict: true }));

  constructor(document) {
    this.#document = document;
    for (const [name, schema] of Object.entries(document.components.schemas)) this.#ajv.addSchema(closed(schema), name);
    for (const [route, methods] of Object.entries(document.paths)) {
      for (const [method, operation] of Object.entries(methods)) {
        this.operations.set(operation.operationId, { ...operation, route, method: method.toUpperCase() });
      }
    }
  }

  check(schema, value) {
    const valid = this.#ajv.validate(closed(schema), value);
    assert.ok(valid, `${JSON.stringify(this.#ajv.errors, null, 1)}\nin ${JSON.stringify(value)?.slice(0, 2000)}`);
  }

  /** Expects `status`, and gives the answer's JSON. `raw` is a body that is sent unchecked. */
  async call(api, operationId, status, { id, query = {}, body, raw, headers } = {}) {
    const { route, method, parameters = [], requestBody, responses } = this.operations.get(operationId);
    const known = parameters.map((parameter) => this.#resolve(parameter).name);
    for (const name of Object.keys(query)) assert.ok(known.includes(name), `${operationId} has no ${name}`);
    if (body !== undefined) this.check(requestBody.content['application/json'].schema, body);

    const search = `?${new URLSearchParams(query)}`.replace(/\?$/, '');
    const response = await api.request(method, route.replace(/\{\w+\}/, encodeURIComponent(id)) + search, raw ?? body, {
      headers,
    });
    assert.equal(response.status, status, `${operationId} gave ${response.status} ${response.text.slice(0, 500)}`);
    assert.ok(responses[status], `${operationId} does not document ${status}`);
    if (status === 204) return assert.equal(response.text, '');
    const type = response.headers['content-type'].split(';')[0];
    const content = this.#resolve(responses[status]).content[type];
    assert.ok(content, `${operationId} does not document ${type} for ${status}`);
    this.check(content.schema, response.body ?? response.text);
    if (status < 300) this.succeeded.set(operationId, { id });
    return response.body;
  }

  #resolve(item) {
    return (
      item.$ref
        ?.split('/')
        .slice(1)
        .reduce((parent, key) => parent[key], this.#document) ?? item
    );
  }
}

/** The document lets answers grow. Here they may hold nothing that it does not name. */
function closed(schema) {
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    if (key === '$ref') return value.replace('#/components/schemas/', '');
    return value?.properties ? { ...value, additionalProperties: false } : value;
  });
}
