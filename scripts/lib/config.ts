// Reads wrangler.toml, and points Wrangler at it.
import { type Unstable_Config as Config, experimental_readRawConfig, unstable_readConfig } from 'wrangler';
import { Failure, inProject } from './shell.mjs';

/** For every Wrangler command. Left to itself, Wrangler prefers the wrangler.jsonc of any folder above this one. */
export const CONFIG_FLAG = '--config=wrangler.toml';

/** An empty `env` means the top-level Worker. */
export function readConfig(env: string): Config {
  const file = inProject('wrangler.toml');
  const known = Object.keys(experimental_readRawConfig({ config: file }).rawConfig.env ?? {});
  if (env && !known.includes(env)) {
    throw new Failure(`wrangler.toml has no environment "${env}". It has: ${known.join(', ')}.`);
  }
  return unstable_readConfig({ config: file, env }, { hideWarnings: true });
}
