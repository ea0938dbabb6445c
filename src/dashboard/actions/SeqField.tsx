import type { VNode } from 'preact';

interface Props {
  label: string;
  name: string;
  initial: number;
  min: number;
  max: number;
}

export function SeqField({ label, initial, ...input }: Props): VNode {
  return (
    <label class="field">
      {label}
      <input type="number" required defaultValue={String(initial)} {...input} />
    </label>
  );
}
