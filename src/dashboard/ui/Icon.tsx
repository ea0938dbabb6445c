import type { VNode } from 'preact';

const PATHS = {
  overview: 'M3 12h4l3-8 4 16 3-8h4',
  conversations: 'M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z',
  gaps: 'M2 6h5v12H2zM17 6h5v12h-5zM12 6v1.5m0 3.75v1.5m0 3.75V18',
  turns: 'M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 3.5v5h-5',
  rejects: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM5.7 5.7l12.6 12.6',
  alerts: 'M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 21h4',
  streams: 'M3 6h18M3 12h12M3 18h15',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  warning: 'M12 3.5L2.5 20h19zM12 10v4m0 3v.01',
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5',
  light:
    'M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2v2m0 16v2M2 12h2m16 0h2M5 5l1.3 1.3m11.4 11.4L19 19M5 19l1.3-1.3M17.7 6.3L19 5',
  dark: 'M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z',
  leave: 'M10 4H5v16h5M10 12h11m-4-4l4 4-4 4',
  back: 'M14 6l-6 6 6 6',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
