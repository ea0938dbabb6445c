// Whether a queue could give up on an event while D1 is down. A Worker cannot see how its consumers are set up, so
// this reads the project's Wrangler configuration.
import type { Check, Stream } from '../generated/api.ts';
import { DEAD_LETTER_SUFFIX, OWN_QUEUE_SUFFIX } from '../wiring.ts';
import { ConfigFile, findConfig } from './config-file.ts';
import { CONSUMER, type Worker } from './plan.ts';

export interface ConfigChoice {
  config?: string | undefined;
  env?: string | undefined;
}

/** What Cloudflare gives a consumer that does not say. */
const DEFAULT_RETRIES = 3;

export function checkConsumers(streams: Stream[], { config = findConfig(process.cwd()), env }: ConfigChoice): Check {
  const passed = (detail: string): Check => ({ name: 'queues', ok: true, detail, remedy: null });
  const top: Worker = config?.endsWith('.ts') === false ? new ConfigFile(config).config : {};
  const consumers = (env ? top.env?.[env] : top)?.queues?.consumers;
  const read = streams.flatMap(({ settings }): string[] => [Object(settings).queue ?? []].flat());
  if (config?.endsWith('.ts')) {
    return passed(
      'Not checked: doctor cannot read cloudflare.config.ts. See that each consumer has the retries and the ' +
        'dead-letter queue that `inorder init` prints.',
    );
  }
  if (!consumers) {
    return passed("Not checked: no Wrangler configuration with consumers is here. Run doctor in the Worker's folder.");
  }

  const isRead = (queue: string): boolean =>
    read.includes(queue) || queue.endsWith(DEAD_LETTER_SUFFIX) || queue.endsWith(OWN_QUEUE_SUFFIX);
  const isConsumed = (queue: string): boolean => consumers.some((consumer) => consumer.queue === queue);
  const risks = consumers
    .filter(({ queue }) => isRead(queue))
    .flatMap(({ queue, max_retries = DEFAULT_RETRIES, dead_letter_queue: deadLetters }) => [
      ...(Number(max_retries) < CONSUMER.max_retries ? [[queue, `gives up after ${max_retries} retries`]] : []),
      ...(typeof deadLetters === 'string' && !(isRead(deadLetters) && isConsumed(deadLetters))
        ? [[queue, `hands what it gives up to ${deadLetters}, which inorder does not read`]]
        : []),
    ]);
  risks.push(...read.filter((queue) => !isConsumed(queue)).map((queue) => [queue, 'is not in the configuration']));
  if (risks.length === 0) return passed(`Each consumer in ${config} outlasts an outage of D1.`);

  const flags = new Set(risks.filter(([queue = '']) => read.includes(queue)).map(([queue]) => ` --queue ${queue}`));
  return {
    name: 'queues',
    ok: false,
    detail: `Events could be stranded. ${risks.map(([queue, risk]) => `The consumer of ${queue} ${risk}.`).join(' ')}`,
    remedy: `Run \`npx inorder init${[...flags].join('')}${env ? ` --env ${env}` : ''}\`, and deploy.`,
  };
}
