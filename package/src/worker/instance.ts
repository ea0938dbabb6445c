import { EmbeddedWorker } from './engine.js';

/**
 * Gives what `make` gave, and calls it again once the Wasm instance has been made anew, as it is after a
 * request was killed inside it. An object of the old instance points into memory that is gone.
 */
export function perInstance<Value>(make: () => Value): () => Value {
  let current: { instance: object; value: Value } | undefined;
  return () => {
    const instance = EmbeddedWorker.instance();
    if (current?.instance !== instance) current = { instance, value: make() };
    return current.value;
  };
}
