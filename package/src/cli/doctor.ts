// `inorder doctor`: shows an installation's own diagnosis, or why it cannot be had.
import type { Inorder } from '../client.ts';
import { InorderError } from '../errors.ts';
import type { Check } from '../generated/api.ts';
import { type Report, remedyFor, table } from './connection.ts';
import { type ConfigChoice, checkConsumers } from './consumers.ts';

export async function doctor(inorder: Inorder, config: ConfigChoice): Promise<Report> {
  const checks = await examine(inorder, config);
  const rows = checks.flatMap(({ name, ok, detail, remedy }) => [
    [ok ? 'ok' : 'FAIL', name, detail],
    ...(remedy ? [['', '', `Remedy: ${remedy}`]] : []),
  ]);
  const failed = checks.filter(({ ok }) => !ok).length;
  const verdict = failed ? `Checks that failed: ${failed} of ${checks.length}.` : 'Every check passed.';
  return { data: { checks }, lines: [...table(rows), '', verdict], isFine: failed === 0 };
}

async function examine(inorder: Inorder, config: ConfigChoice): Promise<Check[]> {
  try {
    const checks = await inorder.diagnosis();
    if (!Array.isArray(checks) || checks.length === 0) {
      throw new InorderError('bad_answer', 'Something other than inorder answered.');
    }
    const hasSchema = checks.every(({ name, ok }) => ok || name !== 'schema');
    return hasSchema ? [...checks, checkConsumers(await inorder.streams().toArray(), config)] : checks;
  } catch (error) {
    if (!(error instanceof InorderError)) throw error;
    const remedy = remedyFor(error, { isAnyRoute: true }) ?? null;
    return [{ name: 'connection', ok: false, detail: error.message, remedy }];
  }
}
