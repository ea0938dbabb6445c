import { execFileSync } from 'node:child_process';
import { Queue, type QueueOptions, Worker } from 'groupmq';
import { Redis } from 'ioredis';
import { CONCURRENCY, type Message, type System } from '../system.ts';
import { emptyStateDir, HOST, post } from '../util.ts';
import { freePorts, retry, serve } from './servers.ts';

const WORKERS = 16; // faster than one worker with all the concurrency

export async function start(webhookUrl: string): Promise<System> {
  const [port = 0] = await freePorts(1);
  const args = ['--bind', HOST, '--port', port, '--appendonly', 'yes', '--appendfsync', 'always', '--save', ''];
  const stopRedis = serve('redis', 'redis-server', args, { cwd: emptyStateDir('redis') });
  await retry(() => execFileSync('redis-cli', ['-h', HOST, '-p', String(port), 'ping'], { stdio: 'ignore' }));

  const queues: Queue<Message>[] = [];
  function connect(options?: Partial<QueueOptions>): Queue<Message> {
    const queue = new Queue<Message>({ redis: new Redis(port, HOST), namespace: 'messages', ...options });
    queues.push(queue);
    return queue;
  }
  const direct = connect();
  const batched = connect({ autoBatch: { size: 100, maxWaitMs: 1 } });
  const workers = Array.from(
    { length: WORKERS },
    () =>
      new Worker({
        queue: connect(),
        concurrency: CONCURRENCY / WORKERS,
        handler: (job) => post(webhookUrl, job.data),
        onError: console.error,
      }),
  );
  return {
    send(messages) {
      const queue = messages.length > 1 ? batched : direct;
      return Promise.all(messages.map((data) => queue.add({ groupId: data.conversation, data })));
    },
    async stop() {
      await Promise.all(workers.map((worker) => worker.close()));
      await Promise.all(queues.map((queue) => queue.close()));
      await stopRedis();
    },
  };
}
