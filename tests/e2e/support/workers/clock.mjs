// Lets a test move the Worker's clock forward, or make it run fast.

const RealDate = Date;
const realSetTimeout = globalThis.setTimeout.bind(globalThis);

/** At the real time `realAt` the clock read `at`, and it has run at `speed` since. */
export let clock = { realAt: 0, at: 0, speed: 1 };

export const fromRealTime = (time) => Math.floor(clock.at + (time - clock.realAt) * clock.speed);
const toRealTime = (time) => Math.ceil(clock.realAt + (time - clock.at) / clock.speed);
const now = () => fromRealTime(RealDate.now());

/** Timers and alarms that are already set keep their real time. */
export function setClock({ advanceMs = 0, speed = clock.speed }) {
  clock = { realAt: RealDate.now(), at: now() + advanceMs, speed };
}

globalThis.Date = new Proxy(RealDate, {
  construct: (_, args) => new RealDate(...(args.length === 0 ? [now()] : args)),
  get: (_, key) => (key === 'now' ? now : RealDate[key]),
});

globalThis.setTimeout = (callback, ms = 0, ...args) => realSetTimeout(callback, Math.ceil(ms / clock.speed), ...args);

/** Translates an object's alarm times between its clock and the runtime's. */
export function shiftAlarms(storage) {
  const setAlarm = storage.setAlarm.bind(storage);
  const getAlarm = storage.getAlarm.bind(storage);
  storage.setAlarm = (at, ...rest) => setAlarm(toRealTime(Number(at)), ...rest);
  storage.getAlarm = async (...args) => {
    const at = await getAlarm(...args);
    return at === null ? null : fromRealTime(at);
  };
}
