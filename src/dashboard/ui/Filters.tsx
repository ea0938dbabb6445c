import type { ComponentChildren, VNode } from 'preact';
import { inWords } from '../format.ts';
import { replaceQuery, route } from '../state/route.ts';
import { streams } from '../state/streams.ts';
import { Search } from './Search.tsx';

interface PickerProps {
  /** The query parameter that holds the choice. */
  name: string;
  all: string;
  values: readonly string[];
  label?: (value: string) => string;
}

/** A filter with too many values for tabs. */
export function Picker({ name, all, values, label = inWords }: PickerProps): VNode {
  const current = route.value.query[name] ?? '';
  const offered = new Set([...values, current].filter(Boolean));
  return (
    <select
      aria-label={`Filter by ${name}`}
      value={current}
      onChange={(event) => replaceQuery({ [name]: event.currentTarget.value })}
    >
      <option value="">{all}</option>
      {[...offered].map((value) => (
        <option key={value} value={value}>
          {label(value)}
        </option>
      ))}
    </select>
  );
}

export function StreamPicker(): VNode | null {
  const names = streams.value.map(({ name }) => name);
  return names.length > 1 || route.value.query.stream ? (
    <Picker name="stream" all="All streams" values={names} label={String} />
  ) : null;
}

/** The bar above a list: its own tabs and pickers, then the filters that every list has. */
export function Filters({ tabs, children }: { tabs?: VNode; children?: ComponentChildren }): VNode {
  return (
    <div class="filters">
      {tabs}
      <div class="buttons">
        {children}
        <StreamPicker />
        <Search name="conversation" label="Whole conversation id" />
      </div>
    </div>
  );
}
