import { computed, signal } from '@preact/signals';
import { withQuery } from '../api/http.ts';
import type { Page, Stream } from '../api/types.ts';
import type { Live } from './live.ts';

/** The shell loads the streams once, for its banner, the filters, the actions and their own page. */
export const loadedStreams = signal<Live<Page<Stream>>>({});

export const streams = computed(() => loadedStreams.value.data?.items ?? []);

/** Beside named streams, the default one is often just where no message ever goes. */
const isInUse = ({ name, delivery, backlog }: Stream): boolean =>
  name !== 'default' || delivery !== 'pull' || backlog > 0 || streams.value.length === 1;

/** What is retried and what fails. A team whose streams all have `apply` has never heard of turns. */
export const unit = computed(() =>
  streams.value.length > 0 && streams.value.filter(isInUse).every(({ applies }) => applies) ? 'event' : 'turn',
);

export const streamNamed = (name: string): Stream | undefined => streams.value.find((it) => it.name === name);

export const streamOf = (id: string): string =>
  streams.value.find(({ prefix }) => prefix && id.startsWith(prefix))?.name ?? 'default';

/** As `unit`, for one conversation. */
export const unitOf = (id: string): string => (streamNamed(streamOf(id))?.applies ? 'event' : 'turn');

export const allowsReplay = (name: string): boolean => streamNamed(name)?.settings.allowReplay !== false;

export const isStopped = ({ state }: Stream): boolean => state !== 'active';

export const streamHref = (stream: string): string => withQuery('#/streams', { stream });
