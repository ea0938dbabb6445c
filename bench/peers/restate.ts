import fs from 'node:fs';
import http2 from 'node:http2';
import { createRequire } from 'node:module';
import { CONCURRENCY, type Message, type System } from '../system.ts';
import { emptyStateDir, HOST, listen, post } from '../util.ts';
import { freePorts, retry, serve } from './servers.ts';

const PARTITIONS = 1; // faster than the default 24 on a small machine

export async function start(webhookUrl: string): Promise<System> {
  process.env.RESTATE_LOGGING = 'WARN'; // read on import; the default logs every invocation
  const restate = await import('@restatedev/restate-sdk');
  const conversation = restate.object({
    name: 'Conversation',
    // No ctx.run: a retry repeats the call, which is the at-least-once the other systems give.
    handlers: { deliver: async (_ctx: unknown, message: Message) => post(webhookUrl, message) },
  });
  const service = http2.createServer(restate.createEndpointHandler({ services: [conversation] }));
  const servicePort = await listen(service);

  const cwd = emptyStateDir('restate');
  const [node, admin, ingress] = await freePorts(3);
  fs.writeFileSync(
    `${cwd}/config.toml`,
    `
    listen-mode = "tcp"
    bind-ip = "${HOST}"
    bind-port = ${node}
    advertised-host = "${HOST}"
    disable-telemetry = true
    log-filter = "warn"
    default-num-partitions = ${PARTITIONS}
    default-journal-retention = "0s"
    admin = { bind-address = "${HOST}:${admin}", disable-web-ui = true }
    ingress = { bind-address = "${HOST}:${ingress}" }
    worker.invoker.concurrent-invocations-limit = ${CONCURRENCY}`,
  );
  const binary = createRequire(import.meta.url).resolve(
    `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );
  const stopServer = serve('restate', binary, ['--no-logo', '-c', 'config.toml'], { cwd, env: { DO_NOT_TRACK: '1' } });
  await retry(() => post(`http://${HOST}:${admin}/deployments`, { uri: `http://${HOST}:${servicePort}` }));

  const sendOne = (m: Message) => post(`http://${HOST}:${ingress}/Conversation/${m.conversation}/deliver/send`, m);
  // Registration reaches the ingress a moment later.
  await retry(async () => {
    const health = await (await fetch(`http://${HOST}:${ingress}/restate/health`)).text();
    if (!health.includes('Conversation')) throw new Error(`ingress not ready: ${health}`);
  });
  return {
    send: (messages) => Promise.all(messages.map(sendOne)),
    async stop() {
      await stopServer();
      service.close();
    },
  };
}
