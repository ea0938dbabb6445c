import type { VNode } from 'preact';
import { age } from '../format.ts';
import { now } from '../state/clock.ts';

interface Props {
  at: string;
}

function Relative({ at, text }: Props & { text: (elapsedMs: number) => string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {text(now.value - Date.parse(at))}
    </time>
  );
}

export const Age = ({ at }: Props): VNode => <Relative at={at} text={age} />;

export const Ago = ({ at }: Props): VNode => (
  <Relative at={at} text={(ms) => (ms < 1000 ? 'just now' : `${age(ms)} ago`)} />
);

export const Countdown = ({ at }: Props): VNode => (
  <Relative at={at} text={(ms) => (ms < 0 ? `in ${age(999 - ms)}` : 'now')} />
);
