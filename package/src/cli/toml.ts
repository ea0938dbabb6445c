// Reads and edits wrangler.toml.
import { parse, parseDocument, patch, stringify } from '@decimalturn/toml-patch';
import { type Edit, type Format, type Table, withEdits } from './edits.ts';

export const TOML: Format = {
  parse: (text) => parse(text),
  stringify: (config) => stringify(config, { inlineTableStart: 100 }),
  edit(text, edit) {
    const config = parse(text);
    const isNew = edit.path.reduce<unknown>((parent, key) => (parent as Table)?.[key], config) === undefined;
    const isTable = typeof edit.value === 'object';
    if (isNew && isTable && edit.toList) return beginList(text, edit);
    const line = isNew && !isTable && !edit.toList && endOfKeys(text, edit);
    if (!line) return patch(text, withEdits(config, [edit]));
    const added = stringify({ [`${edit.path.at(-1)}`]: edit.value }).trimEnd();
    return text.split('\n').toSpliced(line, 0, added).join('\n');
  },
};

/** The library cannot begin a list of tables. */
function beginList(text: string, { path, value }: Edit): string {
  const header = path.map((key) => (/^[\w-]+$/.test(`${key}`) ? key : JSON.stringify(key))).join('.');
  return `${text.trimEnd()}\n\n[[${header}]]\n${stringify(value, { inlineTableStart: 0 })}`;
}

/** The last line with a key in the edit's table, if that has a header. The library would add below the next comment. */
function endOfKeys(text: string, { path }: Edit): number | undefined {
  const parent = path.slice(0, -1);
  const name = parent.filter((key) => typeof key === 'string').join('.');
  const tables = parseDocument(text).cst.flatMap((block) =>
    'items' in block && block.key.item.value.join('.') === name ? [block] : [],
  );
  const table = tables[parent.find((key) => typeof key === 'number') ?? 0];
  return (table?.items.findLast((item) => 'key' in item) ?? table?.key)?.loc.end.line;
}
