// Spans in the user's traces. Their attributes are names and counts, and never a key or a body.
import * as runtime from 'cloudflare:workers';

/** An older runtime has no custom spans, and just runs `work`. */
export function inSpan<Result>(name: string, attributes: Record<string, string | number>, work: () => Result): Result {
  if (!runtime.tracing?.enterSpan) return work();
  return runtime.tracing.enterSpan(name, (span) => {
    for (const [key, value] of Object.entries(attributes)) span.setAttribute(key, value);
    return work();
  });
}
