// Helpers for testing your own handlers. Nothing here loads the Wasm, so `makeTurn` works in any test runner.
export { type Delivered, type DeliverOptions, deliver, type SettleOptions, settled } from './deliver.ts';
export { type Disorder, disorder } from './disorder.ts';
export { makeTurn } from './turn.ts';
