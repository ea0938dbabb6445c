export { Inorder } from './client.ts';
export { type ErrorCode, InorderError, TurnFailure } from './errors.ts';
/** Every shape in the OpenAPI document, for use with `Inorder.request`. */
export type * as Api from './generated/api.ts';
export type { Conversation, Receipt, Stats } from './generated/api.ts';
export type { TurnContext, TurnHandler } from './handling.ts';
export type { WorkOptions } from './pull.ts';
export { handleTurn, verifyTurn } from './push.ts';
export type { Binding, ClientOptions } from './transport.ts';
export type { Envelope, Listing, Message, Turn, TurnMessage, TurnRecord } from './types.ts';
export type { HeldLock, LockOptions, OptimisticOptions } from './writers.ts';
