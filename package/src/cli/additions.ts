// A change to a configuration, whatever its format. init only ever adds.

export type Table = Record<string, unknown>;
export type Path = (string | number)[];

export interface Addition {
  path: Path;
  value: unknown;
  /** True to add `value` to the list at `path`, which is made if it is missing. Otherwise `path` is a new key. */
  toList: boolean;
}

/** A copy of the configuration with the additions made. */
export function withAdditions(config: Table, additions: Addition[]): Table {
  const result = structuredClone(config);
  for (const { path, value, toList } of additions) {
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
  /** Ways to make the addition, best first. One may throw or be wrong, so the caller checks the result. */
  edits: ((text: string, addition: Addition) => string)[];
}
