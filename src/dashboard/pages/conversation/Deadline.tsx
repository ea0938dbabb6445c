import type { VNode } from 'preact';
import { now } from '../../state/clock.ts';
import { Ago, Countdown } from '../../ui/Time.tsx';

export function Deadline({ at }: { at: string }): VNode {
  return Date.parse(at) > now.value ? (
    <span class="deadline warn">
      Gap deadline <Countdown at={at} />
    </span>
  ) : (
    <span class="deadline bad">
      Deadline passed <Ago at={at} />
    </span>
  );
}
