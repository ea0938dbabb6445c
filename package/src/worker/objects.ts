// The two Durable Objects, which the user's Worker exports.
import { DurableObject } from 'cloudflare:workers';
import { EmbeddedDispatcher, EmbeddedRunner, type Setup } from './engine.js';
import { perInstance } from './instance.ts';
import type { ObjectClass } from './ordered.ts';

export function dispatcherClass(setup: Setup): ObjectClass {
  return class InorderDispatcher extends DurableObject<unknown> {
    readonly #engine = perInstance(() => new EmbeddedDispatcher(setup, this.ctx, this.env));

    override fetch(request: Request): Promise<Response> {
      return this.#engine().fetch(request);
    }

    override alarm(): void {
      this.#engine().alarm();
    }
  };
}

export function runnerClass(setup: Setup): ObjectClass {
  return class InorderRunner extends DurableObject<unknown> {
    readonly #engine = perInstance(() => new EmbeddedRunner(setup, this.ctx, this.env));

    override fetch(request: Request): Promise<Response> {
      return this.#engine().fetch(request);
    }
  };
}
