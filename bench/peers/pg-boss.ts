import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { PgBoss } from 'pg-boss';
import { CONCURRENCY, type System } from '../system.ts';
import { emptyStateDir, HOST, post } from '../util.ts';
import { freePorts, retry, serve } from './servers.ts';

const WORKERS = 2; // the fewest with which one slow job does not stop every conversation
const QUEUE = 'messages';

async function startPostgres() {
  const cwd = emptyStateDir('postgres');
  const id = (flag: string) => Number(execFileSync('id', [flag, 'postgres']));
  const owner = process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : {}; // Postgres does not run as root
  if (owner.uid) fs.chownSync(cwd, owner.uid, owner.gid);
  execFileSync('initdb', ['-D', '.', '-U', 'bench', '-A', 'trust'], { cwd, ...owner });
  const [port] = await freePorts(1);
  const stop = serve('postgres', 'postgres', ['-D', '.', '-h', HOST, '-p', port, '-k', ''], { cwd, ...owner });
  await retry(() => execFileSync('pg_isready', ['-q', '-h', HOST, '-p', String(port)]));
  return { port, stop };
}

export async function start(webhookUrl: string): Promise<System> {
  const postgres = await startPostgres();
  const boss = new PgBoss({
    host: HOST,
    port: postgres.port,
    user: 'bench',
    database: 'postgres',
    max: 20,
    useListenNotify: true,
  });
  boss.on('error', console.error);
  await boss.start();
  await boss.createQueue(QUEUE, { policy: 'key_strict_fifo', notify: true });

  const options = {
    batchSize: CONCURRENCY / WORKERS,
    burstWhenBatchFull: true,
    pollingIntervalSeconds: 0.5,
    notifyPollingIntervalSeconds: 0.5,
  };
  for (let i = 0; i < WORKERS; i++) {
    const id: string = await boss.work(QUEUE, options, async (jobs) => {
      await Promise.all(jobs.map((job) => post(webhookUrl, job.data)));
      boss.notifyWorker(id); // finishing a job frees its successor, but sends no NOTIFY
    });
  }
  return {
    send: (messages) =>
      boss.insert(
        QUEUE,
        messages.map((data) => ({ data, singletonKey: data.conversation })),
      ),
    async stop() {
      await boss.stop();
      await postgres.stop();
    },
  };
}
