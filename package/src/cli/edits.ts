// A change to a configuration, whatever its format.

export type Table = Record<string, unknown>;
export type Path = (string | number)[];

export interface Edit {
  path: Path;
  value: unknown;
  /** True to add `value` to the list at `path`, which is made if it is missing. Otherwise it is the value at `path`. */
  toList: boolean;
}

/** A copy of the configuration with the edits made. */
export function withEdits(config: Table, edits: Edit[]): Table {
  const result = structuredClone(config);
  for (const { path, value, toList } of edits) {
    let parent = result;
    for (const key of path.slice(0, -1)) {
      parent[key] ??= {};
      parent = parent[key] as Table;
    }
    const key = path.at(-1) ?? '';
    const copy = structuredClone(value);
    parent[key] = toList ? [...((parent[key] ?? []) as unknown[]), copy] : copy;
  }
  return result;
}

/** `value` inside tables with these keys, outermost first. */
export function nest(path: Path, value: unknown): unknown {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value);
}

export interface Format {
  /** Throws an error that names the line. */
  parse(text: string): Table;
  stringify(config: Table): string;
  /** It may throw or be wrong, so the caller checks the result. */
  edit(text: string, edit: Edit): string;
}
