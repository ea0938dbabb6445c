// npm start [-- --port 8787 --state DIR]: serves inorder with a handler that prints, and plays examples/sample.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { parseArgs } from 'node:util';
import type { Miniflare, V4WorkerOptions } from 'miniflare';
import { serveHandler } from '../examples/sample/handler.ts';
import { type Call, GAP_TIMEOUT_SECONDS, LOST_BODY, Sample } from '../examples/sample/sample.ts';
import { faint, link, say, strong } from '../examples/sample/screen.ts';
import { LOCAL_TOKEN } from './lib/local.ts';
import { withLock } from './lib/lock.mjs';
import { createRuntime, HOST, inorderWorker, migrate } from './lib/runtime.ts';
import { Failure, inProject, main } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

const AUTHORIZATION = { authorization: `Bearer ${LOCAL_TOKEN}` };

await main(async () => {
  const { values } = parseArgs({ options: { port: { type: 'string', default: '8787' }, state: { type: 'string' } } });
  const port = Number(values.port);
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Failure('--port takes a number from 1 to 65535.');
  const origin = `http://${HOST}:${port}`;
  // One folder for each port, so that two runtimes never open the same files.
  const stateDir = inProject(values.state ?? `.wrangler/sample-${port}`);

  const sample = new Sample();
  const runtime = await withLock(`start-${port}`, async () => {
    if (await isServing(origin, port)) return undefined;
    await buildWorker({ quick: true });
    stopOnSignals();
    return serve(sample, port, stateDir);
  });
  if (!runtime) {
    say('', `${strong('inorder')} is already running on ${origin}`);
    showNextSteps(origin);
    return;
  }

  say('', `${strong('inorder')} is running on ${origin}, on local D1, Queues and Durable Objects.`);
  await sample.play({
    inorder: caller(runtime, 'inorder'),
    producer: caller(runtime, 'inorder-producer'),
    queueProducer: caller(runtime, 'queue-producer'),
  });
  showNextSteps(origin);
  say(faint('The handler goes on printing what it is given. Ctrl-C stops it all.'), '');
});

async function serve(sample: Sample, port: number, stateDir: string): Promise<Miniflare> {
  const signingSecret = `whsec_${randomBytes(32).toString('base64')}`;
  const secrets = { API_TOKEN: LOCAL_TOKEN, SIGNING_SECRET: signingSecret };
  const producer = { ...inorderWorker(secrets, 'producer'), queueProducers: { QUEUE: 'lossy' } };
  const inorder = {
    ...inorderWorker({
      ...secrets,
      HANDLER_URL: await serveHandler(signingSecret, (turn) => sample.apply(turn)),
      GAP_TIMEOUT: `${GAP_TIMEOUT_SECONDS}s`,
      ON_GAP: 'skip',
    }),
    serviceBindings: { GAP_SOURCE: producer.name },
  };
  const sampleWorker = (name: string): V4WorkerOptions => ({
    name,
    compatibilityDate: inorder.compatibilityDate,
    modules: [{ type: 'ESModule', path: inProject(`examples/sample/${name}.js`) }],
    queueProducers: inorder.queueProducers,
  });
  const lossyQueue = {
    ...sampleWorker('lossy-queue'),
    bindings: { LOSE: LOST_BODY },
    queueConsumers: { lossy: { maxBatchTimeout: 0 } },
  };
  const runtime = createRuntime([inorder, producer, sampleWorker('queue-producer'), lossyQueue], stateDir, {
    port,
    // Routine logs would break up the columns.
    handleStructuredLogs({ level, message }) {
      if (level === 'error') console.error(message);
    },
  });
  for (const { name } of [inorder, producer]) await migrate(runtime, name);
  return runtime;
}

function caller(runtime: Miniflare, workerName: string): Call {
  return async <Answer>(path: string, body?: unknown) => {
    const worker = await runtime.getWorker(workerName);
    const request = body === undefined ? {} : { method: 'POST', body: JSON.stringify(body) };
    const response = await worker.fetch(`http://${HOST}${path}`, { ...request, headers: AUTHORIZATION });
    if (!response.ok)
      throw new Error(`${workerName} answered ${path} with ${response.status}: ${await response.text()}`);
    return (await response.json()) as Answer;
  };
}

/** Whether inorder holds the port already. Throws if something else does. */
async function isServing(origin: string, port: number): Promise<boolean> {
  const listener = net.createServer();
  try {
    await once(listener.listen(port, HOST), 'listening');
    await once(listener.close(), 'close');
    return false;
  } catch (error) {
    const answer = await fetch(`${origin}/v1/access`, { headers: AUTHORIZATION, signal: AbortSignal.timeout(5000) })
      .then((response) => response.json() as Promise<{ access?: string } | null>)
      .catch(() => null);
    if (answer?.access === 'admin') return true;
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'EADDRINUSE' ? 'is taken by another program' : `cannot be opened (${code})`;
    throw new Failure(`Port ${port} ${cause}. Choose another: npm start -- --port ${port === 8788 ? 8789 : 8788}`);
  }
}

/** Miniflare ends its runtime as this process exits. All that was accepted is on disk by then. */
function stopOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      say('', 'Stopped.');
      process.exit(0);
    });
  }
}

function showNextSteps(origin: string): void {
  const envelope = JSON.stringify({ conversationId: 'me', body: 'hello' });
  say(
    '',
    strong('Send a message of your own'),
    `  curl ${origin}/v1/messages -H 'Authorization: Bearer ${LOCAL_TOKEN}' -d '${envelope}'`,
    '',
    strong('See the gap on the dashboard'),
    `  ${link(`${origin}/#token=${LOCAL_TOKEN}`)}`,
    '',
  );
}
