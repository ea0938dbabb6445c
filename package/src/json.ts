// Whether inorder would store a value as a body or a reply, for where asking it would be too late.
import { InorderError } from './errors.ts';
import { BODY_BYTES, BODY_DEPTH } from './generated/limits.ts';

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** The error that inorder would refuse the value with, or undefined if it would store it. */
export function refusalOf(
  value: unknown,
  place: { field: 'body' | 'reply'; index?: number },
): InorderError | undefined {
  const name = `\`${place.field}\``;
  let json: string | undefined;
  try {
    json = JSON.stringify(value ?? null);
  } catch (cause) {
    return new InorderError('invalid_field', `${name} must be JSON.`, { ...place, cause });
  }
  if (json === undefined) return new InorderError('invalid_field', `${name} must be JSON.`, place);
  if (byteLength(json) > BODY_BYTES) {
    return new InorderError('too_large', `${name} is over ${BODY_BYTES} bytes of JSON.`, place);
  }
  if (nestsDeeper(JSON.parse(json), BODY_DEPTH)) {
    return new InorderError('invalid_field', `${name} is over ${BODY_DEPTH} levels deep.`, place);
  }
  return undefined;
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsDeeper(inner, levels - 1));
}
