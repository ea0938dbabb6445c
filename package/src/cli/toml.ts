// Reads and edits wrangler.toml.
import { parse, patch, stringify } from '@decimalturn/toml-patch';
import { type Format, withEdits } from './edits.ts';

const NONE_INLINE = { inlineTableStart: 100 };

export const TOML: Format = {
  parse: (text) => parse(text),
  stringify: (config) => stringify(config, NONE_INLINE),
  edit: (text, edit) => patch(text, withEdits(parse(text), [edit]), NONE_INLINE),
};
