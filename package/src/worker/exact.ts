// Events cross to the engine as JSON text. These keep JSON from changing them on the way: a whole number that a
// JavaScript number would round is a bigint, and a value that JSON would lose is refused.
import { InorderError } from '../errors.ts';

/** The part of JSON that TypeScript does not know yet. */
const json = JSON as JSON & { rawJSON(text: string): unknown };

/** Every whole number beyond 2^53 has this many digits. Most events have none, and skip the slow path. */
const LONG_NUMBER = /[:,[]-?\d{16,}[,\]}]|^-?\d{16,}$/;

export function hasLongNumber(text: string): boolean {
  return LONG_NUMBER.test(text.length < 16 ? '' : text.replace(/\s+/g, ''));
}

export function parseExact<Value>(text: string): Value {
  if (!hasLongNumber(text)) return JSON.parse(text);
  return JSON.parse(text, function (this: object, _, value: unknown, context?: { source?: string }) {
    const source = context?.source ?? '';
    if (!/^-?\d+$/.test(source) || Number.isSafeInteger(value) || String(value) === source) return value;
    // So that `JSON.stringify(event)` still works, which a bigint alone would not let it.
    Object.defineProperty(this, 'toJSON', { value: withRawNumbers, configurable: true });
    return BigInt(source);
  });
}

function withRawNumbers(this: object): unknown {
  const entries = Object.entries(this).map(([name, value]) => [name, asRaw(value)] as const);
  return Array.isArray(this) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}

function asRaw(value: unknown): unknown {
  return typeof value === 'bigint' ? json.rawJSON(String(value)) : value;
}

/** Throws, with the field's name, where JSON would lose a value. `name` is what the whole is called. */
export function stringifyExact(whole: unknown, name: string): string {
  const replacer = function (this: Record<string, unknown>, field: string, value: unknown): unknown {
    const loss = lossOf(this[field]);
    if (!loss) return asRaw(value);
    const place = field === '' ? `\`${name}\`` : `\`${field}\`, in \`${name}\`,`;
    throw new InorderError('invalid_field', `${place} holds ${loss}, which JSON cannot.`, { status: 400, field: name });
  };
  return JSON.stringify(whole, replacer) ?? 'null';
}

function lossOf(value: unknown): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'an invalid Date' : undefined;
  const opaque = [Map, Set, ArrayBuffer, Promise, Response].find((kind) => value instanceof kind);
  return opaque && `a value of the class ${opaque.name}`;
}

/** D1 takes no bigint, and would round a long number. SQLite turns digits into an INTEGER column's exact value. */
export function asParameter(value: unknown): unknown {
  const isLong = typeof value === 'bigint' || (Number.isInteger(value) && !Number.isSafeInteger(value));
  return isLong ? String(value) : value;
}

/** `db`, with statements that take any whole number. */
export function takingLongNumbers(db: D1Database): D1Database {
  const prepare = (sql: string): D1PreparedStatement => {
    const statement = db.prepare(sql);
    const bind = statement.bind.bind(statement);
    return Object.assign(statement, { bind: (...values: unknown[]) => bind(...values.map(asParameter)) });
  };
  return new Proxy(db, {
    get(_, name) {
      const member = name === 'prepare' ? prepare : Reflect.get(db, name);
      return typeof member === 'function' && name !== 'constructor' ? member.bind(db) : member;
    },
  });
}
