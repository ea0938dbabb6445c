// Reads and adds to wrangler.json and wrangler.jsonc.
import jsonc, { type Node, type ParseError } from 'jsonc-parser';
import { type Edit, type Format, nest, type Table } from './edits.ts';

const LENIENT = { allowTrailingComma: true };

export const JSONC: Format = { parse, stringify: (config) => JSON.stringify(config, null, 2), edit: add };

function parse(text: string): Table {
  const errors: ParseError[] = [];
  const config = jsonc.parse(text, errors, LENIENT);
  const [first] = errors;
  if (!first) return config;
  throw new Error(
    `${jsonc.printParseErrorCode(first.error)} on line ${text.slice(0, first.offset).split('\n').length}`,
  );
}

function add(text: string, { path, value, toList }: Edit): string {
  const root = jsonc.parseTree(text, [], LENIENT) as Node;
  for (let depth = path.length; ; depth--) {
    const container = jsonc.findNodeAtLocation(root, path.slice(0, depth));
    if (!container) continue;
    if (depth === path.length && !toList) return jsonc.applyEdits(text, jsonc.modify(text, path, value, {}));
    if (depth === path.length) return insertLast(text, container, '', value);
    const [key, ...rest] = path.slice(depth);
    return insertLast(text, container, `${JSON.stringify(key)}: `, nest(rest, toList ? [value] : value));
  }
}

/**
 * The library's own `modify` would put the new item between the last one and its comment, and
 * reformat the lines around it. This leaves every character where the user put it.
 */
function insertLast(text: string, container: Node, label: string, value: unknown): string {
  const close = container.offset + container.length - 1;
  const last = container.children?.at(-1);
  const lastEnd = last ? last.offset + last.length : container.offset + 1;
  const tail = text.slice(lastEnd, close);
  const hasTrailingComma = jsonc.stripComments(tail).includes(',');
  const before = `${text.slice(0, lastEnd)}${last && !hasTrailingComma ? ',' : ''}${tail.trimEnd()}`;
  const after = text.slice(lastEnd + tail.trimEnd().length);

  const isOneLine = !text.slice(container.offset, close).includes('\n');
  if (isOneLine && typeof value !== 'object')
    return `${before}${last ? ' ' : ''}${label}${JSON.stringify(value)}${after}`;

  const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const outer = /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', container.offset) + 1))?.[0] ?? '';
  const item = `\n${label}${JSON.stringify(value, null, step)}`.replaceAll('\n', `\n${outer}${step}`);
  const closing = /^\s*\n/.test(after) ? after : `\n${outer}${after.trimStart()}`;
  return `${before}${item}${hasTrailingComma ? ',' : ''}${closing}`;
}
