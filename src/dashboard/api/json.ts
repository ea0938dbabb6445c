// JSON.parse rounds long numbers, respells 1.0 and reorders numeric keys. An operator must see, and
// resubmit, what was really sent, so users' JSON stays source text from the answer to the screen.

/** The source text of a JSON value. */
export type JsonText = string;

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g;
const USER_FIELDS = new Set(['"body"', '"reply"', '"payload"']);

const opens = (token?: string): boolean => token === '{' || token === '[';
const closes = (token?: string): boolean => token === '}' || token === ']';

/** Splits valid JSON into strings, punctuation and literals, dropping the space between them. */
export function tokenize(json: JsonText): string[] {
  return json.match(TOKEN) ?? [];
}

function endOfValue(tokens: string[], start: number): number {
  let depth = 0;
  let end = start;
  do {
    if (opens(tokens[end])) depth++;
    if (closes(tokens[end])) depth--;
    end++;
  } while (depth > 0 && end < tokens.length);
  return end;
}

/** Parses an API answer, leaving each `body`, `reply` and `payload` as {@link JsonText}. */
export function parseAnswer(answer: string): unknown {
  const tokens = tokenize(answer);
  let quoted = '';
  for (let at = 0; at < tokens.length; ) {
    const isUsers = tokens[at - 1] === ':' && USER_FIELDS.has(tokens[at - 2] ?? '');
    const end = isUsers ? endOfValue(tokens, at) : at + 1;
    quoted += isUsers ? JSON.stringify(tokens.slice(at, end).join('')) : tokens[at];
    at = end;
  }
  return JSON.parse(quoted);
}

/** A reject's payload may nest without limit; indenting all of it would take quadratic space. */
const MAX_INDENT = 32;

/** Lays JSON out on one line if it fits in `width` characters, and else with one member a line. */
export function layOut(json: JsonText, width: number): string {
  const tokens = tokenize(json);
  let depth = 0;
  const newline = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
  const fits = json.length <= width;
  const pieces = tokens.map((token, at) => {
    if (token === ':') return ': ';
    if (token === ',') return fits ? ', ' : `,${newline()}`;
    if (fits) return token;
    if (opens(token) && !closes(tokens[at + 1])) {
      depth++;
      return token + newline();
    }
    if (closes(token) && !opens(tokens[at - 1])) {
      depth--;
      return newline() + token;
    }
    return token;
  });
  return pieces.join('');
}
