import { startPeerWorker } from '../peer-worker.ts';
import type { Start } from '../system.ts';

export const start: Start = (webhookUrl) =>
  startPeerWorker('object-per-key', webhookUrl, {
    durableObjects: { CONVERSATIONS: { className: 'Conversation', useSQLite: true } },
  });
