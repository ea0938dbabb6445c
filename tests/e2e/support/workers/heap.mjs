let memory;

WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    const instance = new Instance(...args);
    memory = instance.exports.memory;
    return instance;
  },
});

/** Wasm memory never shrinks, so its size is the most that was ever in use. */
export const memoryBytes = () => memory?.buffer.byteLength ?? 0;
