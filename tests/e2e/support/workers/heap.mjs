let instance;
export let instancesMade = 0;

WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    instancesMade++;
    instance = new Instance(...args);
    return instance;
  },
});

/** Wasm memory never shrinks, so its size is the most that was ever in use. */
export const memoryBytes = () => instance?.exports.memory.buffer.byteLength ?? 0;

/** Sets the word in its memory that the runtime sets when it kills a request, as at the CPU limit. */
export function terminateInstance() {
  const { memory, __instance_terminated: address } = instance.exports;
  new DataView(memory.buffer).setUint32(address.value, 1, true);
}
