import type { VNode } from 'preact';

interface Props {
  label: string;
  name: string;
  initial: number;
  min: number;
  max: number;
  onChange?: (seq: number) => void;
}

export function SeqField({ label, initial, onChange, ...input }: Props): VNode {
  return (
    <label class="field">
      {label}
      <input
        type="number"
        required
        defaultValue={String(initial)}
        onInput={(event) => onChange?.(Number(event.currentTarget.value))}
        {...input}
      />
    </label>
  );
}
