import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { ConversationState, Stats } from '../api/types.ts';
import type { Live } from './live.ts';

/** The shell loads the counts once for the navigation and the page. */
export const StatsContext = createContext<Live<Stats>>({});

export const useStats = (): Live<Stats> => useContext(StatsContext);

type Busy = Exclude<ConversationState, 'idle'>;

export const STUCK: Busy[] = ['gap', 'failed', 'retrying', 'paused'];
export const MOVING: Busy[] = ['buffering', 'running', 'ready'];

export function countIn(stats: Stats, states: Busy[]): number {
  return states.reduce((sum, state) => sum + stats.conversations[state], 0);
}

/** The bindings of the databases that did not answer, and that the counts therefore leave out. */
export const silentDatabases = (stats?: Stats): string[] =>
  stats?.databases.filter(({ bytes }) => bytes === null).map(({ binding }) => binding) ?? [];
