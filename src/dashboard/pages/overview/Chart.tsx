import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type uPlot from 'uplot';
import type { SeriesPoint } from '../../api/types.ts';
import { compact, count, latency, timeOfDay } from '../../format.ts';
import { theme } from '../../state/theme.ts';
import type { Tone } from '../../ui/Badge.tsx';
import { createPlot, fitPlot } from './plot.ts';

interface Props {
  title: string;
  field: 'applied' | 'duplicates' | 'gaps' | 'waitMs';
  tone: Tone;
  points: SeriesPoint[];
}

export function Chart({ title, field, tone, points }: Props): VNode {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  const isWait = field === 'waitMs';

  useEffect(() => {
    const element = host.current;
    if (!element) return;
    const made = createPlot(element, {
      unit: isWait ? 'duration' : 'count',
      format: isWait ? latency : compact,
      onHover: setHovered,
    });
    const observer = new ResizeObserver(() => fitPlot(made, element));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [isWait, theme.value]);

  useEffect(() => {
    plot.current?.setData([points.map(({ at }) => Date.parse(at)), points.map((point) => point[field])]);
  }, [points, field, theme.value]);

  const show = (value: number | null): string => (value === null ? '–' : isWait ? latency(value) : count(value));
  const values = points.map((point) => point[field]).filter((value) => value !== null);
  const peak = values.length > 0 ? Math.max(...values) : null;
  const point = hovered === null ? undefined : points[hovered];
  const summary = isWait ? peak : values.reduce((sum, value) => sum + value, 0);
  return (
    <figure class="card chart">
      <figcaption>
        <span>{title}</span>
        <strong>{show(point ? point[field] : summary)}</strong>
        <small>{point ? `at ${timeOfDay(Date.parse(point.at))}` : isWait ? 'peak' : 'total'}</small>
      </figcaption>
      <div
        ref={host}
        class={`plot ${tone}`}
        role="img"
        aria-label={`${title} over time, with a peak of ${show(peak)}`}
      />
    </figure>
  );
}
