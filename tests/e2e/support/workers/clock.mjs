// Lets a test move the Worker's clock forward. Timers are relative, so only dates and alarms shift.

let offsetMs = 0;

export const advanceClock = (ms) => {
  offsetMs += ms;
};

const RealDate = Date;
const now = () => RealDate.now() + offsetMs;

globalThis.Date = new Proxy(RealDate, {
  construct: (_, args) => new RealDate(...(args.length === 0 ? [now()] : args)),
  get: (_, key) => (key === 'now' ? now : RealDate[key]),
});

/** Translates an object's alarm times between its clock and the runtime's. */
export function shiftAlarms(storage) {
  const setAlarm = storage.setAlarm.bind(storage);
  const getAlarm = storage.getAlarm.bind(storage);
  storage.setAlarm = (at, ...rest) => setAlarm(Number(at) - offsetMs, ...rest);
  storage.getAlarm = async (...args) => {
    const at = await getAlarm(...args);
    return at === null ? null : at + offsetMs;
  };
}
