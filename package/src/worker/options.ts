// The mistakes in `createInorder`'s options that show before any event comes. The engine judges the values of
// settings. It sees them only as text, so what is not a setting is judged here.
import { EmbeddedWorker, type Setup } from './engine.js';
import { optionFor } from './settings.ts';

const STREAM_FUNCTIONS = ['key', 'seq', 'id', 'orderBy', 'apply', 'handle', 'reset', 'fetchMissing', 'startAfter'];
const NOT_SETTINGS = ['streams', 'bindings', 'queue', 'onAlert'];
/** A stream may have one of each list. */
const ALTERNATIVES = [
  ['apply', 'handle', 'handlerUrl', 'handlerBinding', 'pull'],
  ['fetchMissing', 'gapSourceUrl', 'gapSource'],
];

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isNames = (value: unknown): boolean => [value].flat().every((it) => typeof it === 'string' && /^[^,]+$/.test(it));
const given = (options: object): [string, unknown][] =>
  Object.entries(options).filter(([, value]) => value !== undefined && value !== null);

function refuse(faults: readonly string[]): void {
  if (faults.length > 0) throw new TypeError(`createInorder: ${[...new Set(faults)].join(' ')}`);
}

/** Throws unless the options have the form that the rest of the package relies on. */
export function checkForm(options: unknown): void {
  const { streams, bindings = {}, queue = [], onAlert }: Record<string, unknown> = Object(options);
  refuse(isObject(streams) ? [] : ['`streams` must be an object, with each stream under its name.']);
  refuse([
    ...(isNames(queue) ? [] : ['`queue` must be a name or a list of names.']),
    ...(onAlert === undefined || typeof onAlert === 'function' ? [] : ['`onAlert` must be a function.']),
    ...bindingFaults(bindings),
    ...Object.entries(Object(streams)).flatMap(([name, stream]) =>
      streamFaults(stream).map((fault) => `In the stream "${name}": ${fault}`),
    ),
  ]);
}

function bindingFaults(bindings: unknown): string[] {
  if (!isObject(bindings)) return ['`bindings` must be an object.'];
  return given(bindings).flatMap(([name, value]) => {
    if (name !== 'db' && name !== 'queue') return `\`bindings\` has \`db\` and \`queue\`, and no \`${name}\`.`;
    const names = [value].flat();
    const fits = name === 'db' ? names.length > 0 && new Set(names).size === names.length : !Array.isArray(value);
    const form = name === 'db' ? 'a binding, or a list of different ones' : 'a binding';
    return isNames(value) && fits ? [] : `\`bindings.${name}\` must be the name of ${form}.`;
  });
}

function streamFaults(stream: unknown): string[] {
  if (!isObject(stream)) return ['its options must be an object.'];
  const faults = given(stream).flatMap(([name, value]) => {
    if (STREAM_FUNCTIONS.includes(name)) return typeof value === 'function' ? [] : `\`${name}\` must be a function.`;
    if (typeof value === 'function') {
      return `\`${name}\` takes no function. The options that do are ${STREAM_FUNCTIONS.join(', ')}.`;
    }
    // The engine reads a setting's name in any spelling, and this package does not.
    if (!/^[a-z][A-Za-z]*$/.test(name)) return `\`${name}\` is not an option. Options are in camelCase.`;
    if (name === 'queue' && !isNames(value)) return '`queue` must be a name or a list of names.';
    return Number.isNaN(value) ? `\`${name}\` must be a number, and is NaN.` : [];
  });
  if (stream.id && !stream.key) faults.push('`id` needs `key`.');
  const clashes = ALTERNATIVES.map((names) => names.filter((name) => stream[name])).filter((it) => it.length > 1);
  return [...faults, ...clashes.map((names) => `only one of ${names.join(' and ')} may be set.`)];
}

/** Throws on a bad value, and on an option that the engine never asks for. */
export function checkSettings(options: object, setup: Setup): void {
  const asked = new Map<string, string>();
  const setting: Setup['setting'] = (env, name) => {
    asked.set(name, optionFor(name));
    return setup.setting(env, name);
  };
  const faults = EmbeddedWorker.faults({ ...setup, setting });
  const known = [...NOT_SETTINGS, ...asked.values()];
  refuse([
    ...given(options).flatMap(([name, value]) => {
      if (!known.includes(name)) return `\`${name}\` is not an option at the top level.`;
      const isText = [value].flat().every((it) => typeof it !== 'object' && typeof it !== 'function');
      return isText || NOT_SETTINGS.includes(name) ? [] : `\`${name}\` must be text or a number.`;
    }),
    // The engine calls a setting by the name of its variable.
    ...faults.map((fault) => fault.replace(/\b[A-Z][A-Z_]+\b/g, (name) => SPELLINGS[name] ?? asked.get(name) ?? name)),
  ]);
}

const SPELLINGS: Record<string, string> = { INORDER_STREAMS: '`streams`', INORDER_DATABASES: '`bindings.db`' };
