// A reject's payload may hold several envelopes: as an array, under `messages`, or one to a line.
import type { JsonText } from './json.ts';

const linesOf = (text: string): string[] => text.split('\n').filter((line) => line.trim() !== '');

/** Typed text as the one JSON value that the API takes, with its numbers spelled as they were. Throws if it is not JSON. */
export function asJson(typed: string): JsonText {
  try {
    JSON.parse(typed);
    return typed;
  } catch (thrown) {
    const lines = linesOf(typed);
    if (lines.length < 2 || !lines.every(isJson)) throw thrown;
    return `[${lines.join(',')}]`;
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** For text that cannot be parsed, this counts the lines that start an object. */
export function countEnvelopes(text: string): number {
  if (!isJson(text)) return Math.max(1, linesOf(text).filter((line) => line.startsWith('{')).length);
  const value = JSON.parse(text);
  const several = Array.isArray(value) ? value : value?.messages;
  return Array.isArray(several) ? several.length : 1;
}
