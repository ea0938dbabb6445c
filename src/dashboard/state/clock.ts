import { signal } from '@preact/signals';

let serverAheadMs = 0;

/** The server's time in epoch milliseconds, so that a wrong local clock cannot bend a countdown. */
export const now = signal(Date.now());
export const visible = signal(!document.hidden);

function tick(): void {
  visible.value = !document.hidden;
  if (!document.hidden) now.value = Date.now() + serverAheadMs;
}

export function startClock(): void {
  setInterval(tick, 1000);
  document.addEventListener('visibilitychange', tick);
}

export function syncClock(serverTime: string): void {
  const aheadMs = Date.parse(serverTime) - Date.now();
  // A smaller difference is network delay, and following it would make the seconds stutter.
  if (Math.abs(aheadMs - serverAheadMs) < 1000) return;
  serverAheadMs = aheadMs;
  tick();
}
