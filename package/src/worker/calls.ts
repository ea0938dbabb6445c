// Calls from the user's own code into the engine. They go through the same API as any other, with no token.
import { Inorder } from '../client.ts';
import { InorderError } from '../errors.ts';
import type { Problem } from '../generated/api.ts';
import type { EmbeddedWorker, Refusal } from './engine.js';
import { stringifyExact } from './exact.ts';
import { isPrepared, preparedList } from './statements.ts';
import type { Stream } from './stream.ts';

/** Gives the engine, or throws if `env` lacks a binding that it needs. */
export type EngineFor = (env: unknown) => EmbeddedWorker;

type Call = { method: string; body?: string; signal?: AbortSignal };

export function clientOf<Body, Reply>(engineFor: EngineFor, env: unknown): Inorder<Body, Reply> {
  const engine = engineFor(env);
  const fetch = (url: string, { method, body = '', signal }: Call): Promise<Response> =>
    new Promise((resolve, reject) => {
      signal?.addEventListener('abort', () => reject(signal.reason));
      const { pathname, search } = new URL(url);
      engine.call(method, pathname + search, body, signal, env).then(resolve, reject);
    });
  return new Inorder({ binding: { fetch } });
}

export function streamOf(engineFor: EngineFor, stream: string): Stream<unknown, unknown> {
  const idOf = (env: unknown, key: string): Promise<string> =>
    engineFor(env).conversationId(stream, JSON.stringify({ key }), env).catch(refuse);
  const database = async (env: unknown, key: string): Promise<string> =>
    engineFor(env)
      .database(await idOf(env, key), env)
      .catch(refuse);
  return {
    async append(env, key, event, { statements = [], ...options } = {}) {
      const request = stringifyExact({ ...options, key, event }, 'event');
      const ready =
        Array.isArray(statements) && statements.every(isPrepared)
          ? [...statements]
          : preparedList(statements, Object(env)[await database(env, key)]);
      return JSON.parse(await engineFor(env).append(stream, request, ready, env).catch(refuse));
    },
    database,
    reply: async (env, key, seq, options) => clientOf(engineFor, env).reply(await idOf(env, key), seq, options),
    cancel: async (env, key, options) => clientOf(engineFor, env).cancel(await idOf(env, key), options),
  };
}

function refuse(reason: Refusal | Error): never {
  if (!('problem' in reason)) throw reason;
  const problem: Problem = JSON.parse(reason.problem);
  const cause = reason.cause === undefined ? {} : { cause: new Error(reason.cause) };
  throw new InorderError(problem.code, problem.detail, { ...problem, ...cause });
}
