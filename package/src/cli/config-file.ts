// A project's Wrangler configuration: finding it, reading it, and adding to it without harm.
// Wrangler's own `experimental_patchConfig` refuses TOML that has comments, and reformats JSONC.
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Edit, type Format, type Table, withEdits } from './edits.ts';
import { Failure } from './failure.ts';
import { JSONC } from './jsonc.ts';
import { TOML } from './toml.ts';
import { TYPESCRIPT_CONFIG } from './typescript-config.ts';

/** In the order in which Wrangler prefers them. */
const NAMES = ['wrangler.json', 'wrangler.jsonc', 'wrangler.toml', TYPESCRIPT_CONFIG];

/** The nearest configuration. The search ends at a package.json, since anything above that is another project. */
export function findConfig(folder: string): string | undefined {
  const has = (name: string) => fs.existsSync(path.join(folder, name));
  const name = NAMES.find(has);
  if (name) return path.relative('.', path.join(folder, name));
  if (has('package.json') || path.dirname(folder) === folder) return undefined;
  return findConfig(path.dirname(folder));
}

export class ConfigFile {
  readonly format: Format;
  readonly config: Table;
  /** With LF line ends and no byte-order mark. `save` puts back what the file had. */
  readonly text: string;
  readonly #file: string;
  readonly #bytes: Buffer;

  constructor(file: string) {
    this.#file = file;
    this.#bytes = fs.readFileSync(file);
    this.format = file.endsWith('.toml') ? TOML : JSONC;
    this.text = new TextDecoder().decode(this.#bytes).replaceAll('\r\n', '\n');
    if (this.text.includes('\0')) throw new Failure(`${file} is not UTF-8, which Wrangler needs. Save it as UTF-8.`);
    try {
      this.config = this.format.parse(this.text);
    } catch (error) {
      throw new Failure(`${file} cannot be read, so nothing was changed: ${(error as Error).message}`);
    }
    if (typeof this.config !== 'object' || this.config === null || Array.isArray(this.config)) {
      throw new Failure(`${file} is not a Wrangler configuration: it must hold one object.`);
    }
  }

  /** Makes all the edits and gives the new text, or changes nothing and throws the reason. */
  save(edits: Edit[]): string {
    const original = this.#bytes.toString();
    if (!this.#bytes.equals(Buffer.from(original))) throw new Error('it is not valid UTF-8');
    const text = edits.reduce((text, edit) => this.#add(text, edit), this.text);
    const mark = original.startsWith('\uFEFF') ? '\uFEFF' : '';
    fs.writeFileSync(this.#file, mark + (original.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text));
    return text;
  }

  /** An edit counts only if it reads back as intended. */
  #add(text: string, edit: Edit): string {
    const intended = withEdits(this.format.parse(text), [edit]);
    const edited = this.format.edit(text, edit);
    if (isDeepStrictEqual(structuredClone(this.format.parse(edited)), intended)) return edited;
    throw new Error(`${edit.path.join('.')} is laid out in a way that init cannot add to`);
  }
}
