// What to tell someone who has just deployed about the secrets and settings that their Worker lacks.
import type { Unstable_Config as Config } from 'wrangler';
import { CONFIG_FLAG } from './config.ts';

const MAKE_SIGNING_SECRET = '  echo "whsec_$(openssl rand -base64 32)"';

/** `secrets` are the names of the Worker's secrets. A setting may be a secret or a variable. */
export function secretsAdvice(config: Config, secrets: string[], env: string): string {
  const isSet = (name: string) => name in config.vars || secrets.includes(name);
  const put = (name: string) => `npx wrangler secret put ${name} ${CONFIG_FLAG}${env ? ` --env ${env}` : ''}`;
  const advice: string[] = [];

  if (!isSet('API_TOKEN')) {
    advice.push(
      'Set API_TOKEN. Until then, every call is refused. Keep a copy of it: Cloudflare will not show it again.',
      '  openssl rand -hex 32',
      `  ${put('API_TOKEN')}`,
    );
  }
  if (!isSet('SIGNING_SECRET')) {
    const [why, ...alsoSet] = signingAdvice(config, isSet);
    advice.push(why, MAKE_SIGNING_SECRET, ...['SIGNING_SECRET', ...alsoSet].map((name) => `  ${put(name)}`));
  }
  return advice.length > 0 ? advice.join('\n') : 'Every secret that it needs is set.';
}

/** Why this Worker needs SIGNING_SECRET, and what else to set with it. */
function signingAdvice(config: Config, isSet: (name: string) => boolean): [why: string, ...alsoSet: string[]] {
  if (config.vars.ROLE === 'producer') {
    return [
      "Set SIGNING_SECRET to the main Worker's, so that it may ask this one for messages that the queue loses. " +
        'If it has none yet, make one and set it on both.',
    ];
  }
  if (isSet('HANDLER_URL')) {
    return ['Set SIGNING_SECRET, and give your handler the same. Until then, HANDLER_URL gets no turns.'];
  }
  if (hasGapSource(config) || isSet('GAP_SOURCE_URL')) {
    return ['Set SIGNING_SECRET, and give your gap source the same. Until then, no lost message is fetched back.'];
  }
  return [
    'To push turns to a webhook, set SIGNING_SECRET and then HANDLER_URL. Give your handler the same secret.',
    'HANDLER_URL',
  ];
}

/**
 * How to make the producer Worker the main one's source of lost messages, unless it has a source.
 * The binding cannot be in wrangler.toml from the start, since Cloudflare refuses one to a Worker that does not exist.
 */
export function gapSourceAdvice(producer: Config, main: Config): string | undefined {
  if (hasGapSource(main)) return undefined;
  return [
    `To have ${main.name} fetch lost messages back from ${producer.name}, add this to wrangler.toml:`,
    '  [[services]]',
    '  binding = "GAP_SOURCE"',
    `  service = "${producer.name}"`,
    `Then deploy ${main.name} again: npm run deploy`,
  ].join('\n');
}

function hasGapSource({ services, vars }: Config): boolean {
  return (
    'GAP_SOURCE_URL' in vars || (services ?? []).some(({ binding }: { binding: string }) => binding === 'GAP_SOURCE')
  );
}
