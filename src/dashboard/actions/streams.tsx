import type { VNode } from 'preact';
import { path } from '../api/http.ts';
import type { Stream } from '../api/types.ts';
import { plural } from '../format.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { post, type Question, type Report } from './run.ts';

function pause({ name, running }: Stream): Question {
  return {
    title: 'Pause this stream?',
    confirm: 'Pause',
    danger: true,
    body: (
      <p>
        No conversation of <Id id={name} /> starts a turn until you resume it. Messages are still stored.
        {running > 0 && ` The ${plural(running, 'running turn')} may finish.`}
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

export function StreamAction({ stream }: { stream: Stream }): VNode {
  return stream.state === 'paused' ? (
    <Action key="resume" label="Resume stream" look="primary" run={() => resume(stream)} />
  ) : (
    <Action key="pause" label="Pause stream" run={() => pause(stream)} />
  );
}
