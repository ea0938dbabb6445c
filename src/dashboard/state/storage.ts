// Web storage throws where the user has blocked it. The dashboard then works, but forgets on reload.

type Key = 'token' | 'theme' | 'sign-outs';
type Scope = 'tab' | 'device';

/** Installations that are mounted under different paths of one origin must not share a token. */
export const scoped = (name: string): string => `inorder${location.pathname.replace(/\/$/, '')}.${name}`;

function withStorage<T>(scope: Scope, use: (storage: Storage) => T): T | null {
  try {
    return use(scope === 'tab' ? sessionStorage : localStorage);
  } catch {
    return null;
  }
}

export function recall(key: Key, scope?: Scope): string | null {
  if (!scope) return recall(key, 'tab') ?? recall(key, 'device');
  return withStorage(scope, (storage) => storage.getItem(scoped(key)));
}

export function remember(key: Key, value: string, scope: Scope): void {
  withStorage(scope, (storage) => storage.setItem(scoped(key), value));
}

export function forget(key: Key, only?: Scope): void {
  for (const scope of only ? [only] : (['tab', 'device'] as const)) {
    withStorage(scope, (storage) => storage.removeItem(scoped(key)));
  }
}
