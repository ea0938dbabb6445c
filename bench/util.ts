import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo, Server } from 'node:net';
import path from 'node:path';
import { text } from 'node:stream/consumers';

export const HOST = '127.0.0.1';

export const range = (length: number): number[] => Array.from({ length }, (_, i) => i);

export const percentile = (values: number[], p: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * p) / 100) - 1] ?? Number.NaN;

export const statePath = (name: string): string => path.join(import.meta.dirname, 'state', name);

export function emptyStateDir(name: string): string {
  fs.rmSync(statePath(name), { recursive: true, force: true });
  fs.mkdirSync(statePath(name), { recursive: true });
  return statePath(name);
}

export async function listen(server: Server): Promise<number> {
  await once(server.listen({ host: HOST, port: 0, backlog: 4096 }), 'listening');
  return (server.address() as AddressInfo).port;
}

const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 512, timeout: 4000 });

export function post(url: string | URL, value: unknown, headers: Record<string, string> = {}): Promise<void> {
  return new Promise((resolve, reject) => {
    const options = { method: 'POST', agent, headers: { 'content-type': 'application/json', ...headers } };
    const request = http.request(url, options, (response) => {
      const { statusCode = 500 } = response;
      if (statusCode < 300) response.on('end', resolve).resume();
      else text(response).then((body) => reject(new Error(`${statusCode} from ${url}: ${body}`)), reject);
    });
    request.on('error', reject).end(JSON.stringify(value));
  });
}

/** Has an in-process system tell the webhook what it handles. The request ends only as the runtime stops. */
export function startReports(origin: string | URL): void {
  http.get(new URL('/report', origin), { agent: false }).on('error', () => {});
}
