import { startPeerWorker } from '../peer-worker.ts';
import type { Start } from '../system.ts';

export const OBJECTS = { durableObjects: { CONVERSATIONS: { className: 'Conversation', useSQLite: true } } };

export const start: Start = (webhookUrl) => startPeerWorker('object-per-key', webhookUrl, OBJECTS);
