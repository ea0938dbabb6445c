// What the sample prints: messages as they arrive on the left, and as the handler applies them on the right.
import { stripVTControlCharacters, styleText } from 'node:util';
import type { Turn } from '../../package/src/generated/api.ts';

const COLUMN_WIDTH = 38;
const MAX_BODY_LENGTH = 60;

export interface Envelope {
  conversationId: string;
  seq: number;
  body: unknown;
}

export const strong = (text: string): string => styleText('bold', text);
export const faint = (text: string): string => styleText('dim', text);
export const link = (url: string): string => styleText(['cyan', 'underline'], url);
export const warning = (text: string): string => styleText('yellow', text);

export function say(...lines: string[]): void {
  for (const line of lines) console.log(line && `  ${line}`);
}

export function showHeading(title: string, ...explanation: string[]): void {
  say('', strong(title), ...explanation, '');
  showRow(strong('ARRIVED'), strong('APPLIED'));
  say(faint(`${'─'.repeat(COLUMN_WIDTH)}┼${'─'.repeat(COLUMN_WIDTH - 1)}`));
}

export function showArrival(envelope: Envelope, remark = ''): void {
  showRow(`${describe(envelope)}${remark && warning(`  ${remark}`)}`, '');
}

export function showRemark(remark: string): void {
  showRow(faint(remark), '');
}

export function showTurn({ conversationId, skipped, messages, replay }: Turn): void {
  for (const { fromSeq, toSeq, reason } of skipped) {
    const seqs = fromSeq === toSeq ? `#${fromSeq}` : `#${fromSeq}-${toSeq}`;
    const what = reason === 'gap' ? 'GAP flagged, skipped' : `skipped: ${reason}`;
    showRow('', warning(`! ${printable(conversationId)} ${seqs} ${what}`));
  }
  for (const { seq, body } of messages) {
    showRow(
      '',
      `${styleText('green', '✓')} ${describe({ conversationId, seq, body })}${replay ? faint('  replay') : ''}`,
    );
  }
}

function showRow(left: string, right: string): void {
  const padding = ' '.repeat(Math.max(0, COLUMN_WIDTH - stripVTControlCharacters(left).length));
  say(`${left}${padding}${faint('│')} ${right}`.trimEnd());
}

function describe({ conversationId, seq, body }: Envelope): string {
  const json = JSON.stringify(body);
  const preview = json.length > MAX_BODY_LENGTH ? `${json.slice(0, MAX_BODY_LENGTH)}…` : json;
  return `${faint(printable(conversationId))} ${strong(`#${seq}`)} ${printable(preview)}`;
}

/** A message must not be able to steer the terminal. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, '\uFFFD');
}
