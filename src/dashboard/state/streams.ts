import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { withQuery } from '../api/http.ts';
import type { Page, Stream } from '../api/types.ts';
import type { Live } from './live.ts';

/** The shell loads the streams once, for its banner, the filters and their own page. */
export const StreamsContext = createContext<Live<Page<Stream>>>({});

export const useStreams = (): Stream[] => useContext(StreamsContext).data?.items ?? [];

export const isStopped = ({ state, fault }: Stream): boolean => state !== 'active' || fault !== null;

export const streamHref = (stream: string): string => withQuery('#/streams', { stream });
