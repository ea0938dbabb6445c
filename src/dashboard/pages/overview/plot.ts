import uPlot from 'uplot';
import { timeOfDay } from '../../format.ts';

const HEIGHT = 120;
const COUNT_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap((n) => [n, 2 * n, 5 * n]);
const SECOND_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 604_800];
const DURATION_STEPS = [...COUNT_STEPS.filter((ms) => ms < 1000), ...SECOND_STEPS.map((s) => s * 1000)];

export interface PlotSpec {
  unit: 'count' | 'duration';
  format: (value: number) => string;
  onHover: (index: number | null) => void;
}

/** The values with no neighbour to draw a line to. They get a dot. */
function lonePoints({ data: [, values = []] }: uPlot): number[] {
  const has = (at: number): boolean => typeof values[at] === 'number';
  return [...values.keys()].filter((at) => has(at) && !has(at - 1) && !has(at + 1));
}

/** A canvas cannot use the style sheet, so the colours are read from `host` when the plot is made. */
export function createPlot(host: HTMLElement, { unit, format, onHover }: PlotSpec): uPlot {
  const style = getComputedStyle(host);
  const axis = { stroke: style.caretColor, font: `11px ${style.fontFamily}`, ticks: { show: false }, gap: 6 };
  const bars = { fill: style.color, width: 0, paths: uPlot.paths.bars?.({ size: [0.72] }), points: { show: false } };
  const line = { width: 1.5, points: { show: true, size: 8, width: 0, fill: style.color, filter: lonePoints } };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [8, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false }, sync: { key: 'overview' } },
    scales: {
      // Without a margin the newest bar, which matters most, would be cut in half.
      x: { range: (_plot, min, max) => [min - (max - min) / 100, max + (max - min) / 100] },
      y: { range: (_plot, _min, max) => [0, Math.max(2, (max ?? 0) * 1.1)] },
    },
    axes: [
      { ...axis, size: 26, gap: 9, space: 56, grid: { show: false }, values: (_plot, times) => times.map(timeOfDay) },
      {
        ...axis,
        size: 46,
        space: 24,
        grid: { stroke: style.borderTopColor, width: 1 },
        incrs: unit === 'count' ? COUNT_STEPS : DURATION_STEPS,
        values: (_plot, values) => values.map((value) => (value === 0 ? '0' : format(value))),
      },
    ],
    series: [{}, { stroke: style.color, ...(unit === 'count' ? bars : line) }],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
  };
  return new uPlot(options, [[], []], host);
}

export function fitPlot(plot: uPlot, host: HTMLElement): void {
  plot.setSize({ width: host.clientWidth, height: HEIGHT });
}
