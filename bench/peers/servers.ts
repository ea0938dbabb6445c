// Starting the servers that the opt-in peers need.
import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen, statePath } from '../util.ts';

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => net.createServer());
  const ports = await Promise.all(servers.map(listen));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

export async function retry<T>(action: () => T | Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      if (attempt === 150) throw error;
      await sleep(200);
    }
  }
}

/** Starts a server that logs to state/<name>.log and ends with this process. Returns its stop function. */
export function serve(name: string, command: string, args: unknown[], options: SpawnOptions): () => Promise<unknown> {
  const log = fs.openSync(statePath(`${name}.log`), 'w');
  const child = spawn(command, args.map(String), { stdio: ['ignore', log, log], ...options });
  const exited = once(child, 'exit');
  process.on('exit', () => child.kill('SIGINT'));
  return () => {
    child.kill('SIGINT');
    return exited;
  };
}
