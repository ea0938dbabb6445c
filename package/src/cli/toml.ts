// Reads and adds to wrangler.toml.
import { parse, parseDocument, patch, stringify } from '@decimalturn/toml-patch';
import { type Addition, type Format, withAdditions } from './additions.ts';

const ALL_INLINE = { inlineTableStart: 0 };
const NONE_INLINE = { inlineTableStart: 100 };

export const TOML: Format = {
  parse: (text) => parse(text),
  stringify: (config) => stringify(config, NONE_INLINE),
  edits: [insertKey, appendTable, (text, addition) => patch(text, withAdditions(parse(text), [addition]))],
};

/** A new key follows its table's last one. The library's `patch` would put it below the next table's comment. */
function insertKey(text: string, { path, value, toList }: Addition): string {
  const parent = path.slice(0, -1);
  const name = parent.filter((key) => typeof key === 'string').join('.');
  const tables = parseDocument(text).cst.flatMap((block) =>
    'items' in block && block.key.item.value.join('.') === name ? [block] : [],
  );
  const table = tables[parent.find((key) => typeof key === 'number') ?? 0];
  if (!table || typeof value === 'object') throw new Error('This is not a plain key of a table with a header.');
  const last = table.items.findLast((item) => 'key' in item) ?? table.key;
  const line = stringify({ [`${path.at(-1)}`]: toList ? [value] : value }).trimEnd();
  return text.split('\n').toSpliced(last.loc.end.line, 0, line).join('\n');
}

/** A new table goes at the end, where it cannot come between a comment and what that describes. */
function appendTable(text: string, { path, value, toList }: Addition): string {
  const isTable = typeof value === 'object';
  const keys = (isTable ? path : path.slice(0, -1)).map((key) =>
    /^[\w-]+$/.test(`${key}`) ? key : JSON.stringify(key),
  );
  const header = isTable && toList ? `[[${keys.join('.')}]]` : `[${keys.join('.')}]`;
  const body = isTable ? value : { [`${path.at(-1)}`]: toList ? [value] : value };
  return `${text}${text.endsWith('\n') ? '' : '\n'}\n${header}\n${stringify(body, ALL_INLINE)}`;
}
