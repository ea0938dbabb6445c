// Runs before inorder is imported, and notes what a library could change for the whole Worker.

const listeners = [];
const listen = globalThis.addEventListener;
globalThis.addEventListener = (type, ...rest) => {
  listeners.push(type);
  listen(type, ...rest);
};

export const readGlobals = () => ({
  names: Object.getOwnPropertyNames(globalThis).sort(),
  stackTraceLimit: Error.stackTraceLimit,
  listeners: [...listeners],
});

export const globalsAtStart = readGlobals();
