import { startPeerWorker } from '../peer-worker.ts';
import type { Start } from '../system.ts';
import { startReports } from '../util.ts';
import { OBJECTS } from './object-per-key.ts';

export const start: Start = async (webhookUrl) => {
  const system = await startPeerWorker('object-in-process', webhookUrl, OBJECTS);
  startReports(await system.runtime.ready);
  return system;
};
