// Generated from src/api/openapi.json by scripts/generate-client.ts. Do not edit.

export const ANSWER_BYTES = 4000000;
export const BATCH_ENVELOPES = 1000;
export const BODY_BYTES = 120000;
export const BODY_DEPTH = 64;
export const CLAIM_WAIT_MS = 25000;
export const ERROR_CHARS = 2000;
export const ID_BYTES = 256;
export const KEY_BYTES = 256;
export const PAGE_MAX = 1000;
export const QUEUE_BATCH_MESSAGES = 100;
export const QUEUE_MESSAGE_BYTES = 125000;
export const REQUEST_BYTES = 1500000;
