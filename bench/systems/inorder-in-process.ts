import { buildInProcess } from '../in-process.ts';
import type { Start } from '../system.ts';
import { startReports } from '../util.ts';
import { startBuild } from './inorder.ts';

export const start: Start = async (webhookUrl, options) => {
  const system = await startBuild(await buildInProcess(), { WEBHOOK_URL: webhookUrl }, options);
  startReports(system.url);
  return system;
};
