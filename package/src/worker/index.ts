// inorder inside your own Worker. The engine is the Rust crate, as Wasm. This folder holds only the
// types, the calls to your functions, and the wiring.
export { InorderError, TurnFailure } from '../errors.ts';
export { createInorder, type InorderOptions, type Ordered } from './ordered.ts';
export type { Duration, Settings, StreamSettings } from './settings.ts';
export type { Statement } from './statements.ts';
export {
  type AppendOptions,
  type Apply,
  type Handled,
  type Handler,
  type Stream,
  type StreamOptions,
  type StreamTurn,
  stream,
} from './stream.ts';
