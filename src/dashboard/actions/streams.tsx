import type { VNode } from 'preact';
import { path } from '../api/http.ts';
import type { Stream } from '../api/types.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { post, type Question, type Report } from './run.ts';

function pause({ name }: Stream): Question {
  return {
    title: 'Pause this stream?',
    confirm: 'Pause',
    danger: true,
    body: (
      <p>
        Nothing of <Id id={name} /> is delivered until you resume it, but for what is under way. Messages are still
        stored.
      </p>
    ),
    async run() {
      await post(path`v1/streams/${name}/pause`);
      return { text: `Paused the stream \`${name}\`.` };
    },
  };
}

async function resume({ name }: Stream): Promise<Report> {
  await post(path`v1/streams/${name}/resume`);
  return { text: `Resumed the stream \`${name}\`.` };
}

function rebuild({ name, orderedBy }: Stream): Question {
  return {
    title: 'Rebuild this stream?',
    confirm: 'Rebuild',
    danger: true,
    body: (
      <p>
        For each key of <Id id={name} />, <code>reset</code> removes what the stream has written, and its events are
        applied again. Nothing is emitted, and new events go on meanwhile.
        {orderedBy !== 'counter' && ' What a key’s rows held from before its first event here is not made again.'}
      </p>
    ),
    async run() {
      await post(path`v1/streams/${name}/rebuild`);
      return { text: `Rebuilding the stream \`${name}\`.` };
    },
  };
}

export function RebuildAction({ stream }: { stream: Stream }): VNode | false {
  return (
    stream.canRebuild && stream.rebuild?.state !== 'running' && <Action label="Rebuild" run={() => rebuild(stream)} />
  );
}

export function StreamAction({ stream }: { stream: Stream }): VNode {
  return stream.state === 'paused' ? (
    <Action key="resume" label="Resume stream" look="primary" run={() => resume(stream)} />
  ) : (
    <Action key="pause" label="Pause stream" run={() => pause(stream)} />
  );
}
