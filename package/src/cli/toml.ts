// Reads and edits wrangler.toml.
import { parse, patch, stringify } from '@decimalturn/toml-patch';
import { type Edit, type Format, type Table, withEdits } from './edits.ts';

export const TOML: Format = {
  parse: (text) => parse(text),
  stringify: (config) => stringify(config, { inlineTableStart: 100 }),
  edit,
};

function edit(text: string, edit: Edit): string {
  const config = parse(text);
  const existing = edit.path.reduce<unknown>((parent, key) => (parent as Table | undefined)?.[key], config);
  if (existing || !edit.toList || typeof edit.value !== 'object') return patch(text, withEdits(config, [edit]));
  // The library cannot begin a list of tables.
  const header = edit.path.map((key) => (/^[\w-]+$/.test(`${key}`) ? key : JSON.stringify(key))).join('.');
  return `${text.trimEnd()}\n\n[[${header}]]\n${stringify(edit.value, { inlineTableStart: 0 })}`;
}
