import { startPeerWorker } from '../peer-worker.ts';
import type { Start } from '../system.ts';

export const start: Start = async (webhookUrl) => {
  const system = await startPeerWorker('queue-unordered', webhookUrl, {
    d1Databases: ['DB'],
    queueProducers: { QUEUE: 'messages' },
    queueConsumers: { messages: { maxBatchSize: 100, maxBatchTimeout: 0 } },
  });
  const db = await system.runtime.getD1Database('DB');
  await db.exec(
    'CREATE TABLE messages (conversation TEXT, seq INTEGER, body TEXT, PRIMARY KEY (conversation, seq)) WITHOUT ROWID',
  );
  return system;
};
