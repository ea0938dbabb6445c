// A project's Wrangler configuration: finding it, reading it, and adding to it without harm.
// Wrangler's own `experimental_patchConfig` refuses TOML that has comments, and reformats JSONC.
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Addition, type Format, type Table, withAdditions } from './additions.ts';
import { Failure } from './failure.ts';
import { JSONC } from './jsonc.ts';
import { TOML } from './toml.ts';

/** In the order in which Wrangler prefers them. */
const NAMES = ['wrangler.json', 'wrangler.jsonc', 'wrangler.toml'];

/** The nearest configuration. The search ends at a package.json, since anything above that is another project. */
export function findConfig(folder: string): string {
  const has = (name: string) => fs.existsSync(path.join(folder, name));
  const name = NAMES.find(has);
  if (name) return path.relative('.', path.join(folder, name));
  if (has('package.json') || path.dirname(folder) === folder) {
    throw new Failure(
      `There is no ${NAMES.join(' or ')} here. Run this in your Worker's folder, or pass --config FILE.`,
    );
  }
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

  /** Makes all the additions and gives the new text, or changes nothing and throws the reason. */
  save(additions: Addition[]): string {
    const original = this.#bytes.toString();
    if (!this.#bytes.equals(Buffer.from(original))) throw new Error('it is not valid UTF-8');
    const text = additions.reduce((text, addition) => this.#add(text, addition), this.text);
    const mark = original.startsWith('\uFEFF') ? '\uFEFF' : '';
    fs.writeFileSync(this.#file, mark + (original.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text));
    return text;
  }

  /** An edit counts only if it reads back as intended, and has kept all that was there. */
  #add(text: string, addition: Addition): string {
    const intended = withAdditions(this.format.parse(text), [addition]);
    for (const edit of this.format.edits) {
      try {
        const edited = edit(text, addition);
        if (keeps(text, edited) && isDeepStrictEqual(structuredClone(this.format.parse(edited)), intended))
          return edited;
      } catch {
        // The next way may suit this file's layout.
      }
    }
    throw new Error(`${addition.path.join('.')} is laid out in a way that init cannot add to`);
  }
}

/** Whether all of `before` but its spacing is in `after`, in order. */
function keeps(before: string, after: string): boolean {
  let from = 0;
  return Array.from(before.replace(/\s/g, '')).every((char) => {
    from = after.indexOf(char, from) + 1;
    return from > 0;
  });
}
