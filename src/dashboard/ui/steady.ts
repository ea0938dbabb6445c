import { useRef, useState } from 'preact/hooks';

/** A finger leaves the screen between the taps of a double tap. */
const AFTER_TOUCH_MS = 1500;

/** A place in a list. It has no row if that has gone while the pointer was over the list. */
export interface Slot<Row> {
  key: string;
  row?: Row;
  height?: number;
}

interface Steady<Row> {
  slots: Slot<Row>[];
  /** For the element that has one child for each slot. */
  handlers: Record<'onPointerMove' | 'onPointerDown' | 'onPointerLeave', (event: PointerEvent) => void>;
}

/** While the pointer is over a live list, each row keeps its place, and new ones join at the end. */
export function useSteady<Row>(rows: Row[], rowKey: (row: Row) => string): Steady<Row> {
  const pinned = useRef<Slot<Row>[]>([]);
  const release = useRef<number>(undefined);
  const [, redraw] = useState({});

  const byKey = new Map(rows.map((row) => [rowKey(row), row]));
  const joined = [...byKey.keys()].filter((key) => !pinned.current.some((slot) => slot.key === key));
  const slots = [...pinned.current, ...joined.map((key) => ({ key }))].map((slot) => ({
    ...slot,
    row: byKey.get(slot.key),
  }));

  function pin({ currentTarget }: PointerEvent): void {
    clearTimeout(release.current);
    const { children } = currentTarget as Element;
    pinned.current = slots.map(({ key }, at) => ({ key, height: children[at]?.getBoundingClientRect().height }));
  }

  function unpin(): void {
    pinned.current = [];
    redraw({});
  }

  function onPointerLeave({ pointerType }: PointerEvent): void {
    release.current = setTimeout(unpin, pointerType === 'mouse' ? 0 : AFTER_TOUCH_MS);
  }

  return { slots, handlers: { onPointerMove: pin, onPointerDown: pin, onPointerLeave } };
}

export const VACANT = 'No longer in this list';
