import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { deleteAllRejects, retryAllRejects } from '../actions/rejects.tsx';
import { orNull, path } from '../api/http.ts';
import type { ProblemCode, Reject } from '../api/types.ts';
import { useLive } from '../state/live.ts';
import { route } from '../state/route.ts';
import { useScopedStats } from '../state/scope.ts';
import { Filters, Picker } from '../ui/Filters.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { counted, PagedList } from '../ui/PagedList.tsx';
import { Empty, Loaded } from '../ui/States.tsx';
import { RejectList } from './RejectList.tsx';

/** What a queue message can be refused for. */
const CODES: ProblemCode[] = [
  'invalid_json',
  'invalid_field',
  'unknown_field',
  'too_large',
  'seq_conflict',
  'seq_before_start',
  'seq_too_far',
  'stamping_mismatch',
  'stale',
  'misconfigured',
];

/** Where an alert's link lands, however many newer rejects there are. */
function OneReject({ id }: { id: string }): VNode {
  const live = useLive(`reject ${id}`, (get) => orNull(get<Reject>(path`v1/rejects/${id}`)));
  return (
    <>
      <PageHead title={`Reject ${id}`} note={<a href="#/rejects">All rejects</a>} />
      <Loaded live={live}>
        {(reject) =>
          reject ? (
            <div class="card">
              <RejectList rows={[reject]} />
            </div>
          ) : (
            <Empty title="This reject is no longer kept">It has been resubmitted, deleted or erased.</Empty>
          )
        }
      </Loaded>
    </>
  );
}

function AllRejects(): VNode {
  const code = route.value.query.code || undefined;
  const total = useScopedStats()?.rejects;
  return (
    <>
      <PageHead title="Rejects" note="Events that could not be accepted, or were stale. The newest is first." />
      <Filters>
        <Picker name="code" all="All codes" values={CODES} />
      </Filters>
      <PagedList<Reject>
        path="v1/rejects"
        query={{ order: 'newest', code }}
        empty={
          <Empty title={code ? 'No rejects with this code' : 'No rejects'} tone={code ? 'plain' : 'good'}>
            A queue message that cannot be used is kept here, with the reason.
          </Empty>
        }
        bulk={{
          name: counted('reject', code ? undefined : total),
          actions: (listing) => (
            <>
              <Action label="Retry all" run={() => retryAllRejects(listing, code)} />
              <Action label="Delete all" look="danger" run={() => deleteAllRejects(listing, code)} />
            </>
          ),
        }}
      >
        {(rows) => <RejectList rows={rows} />}
      </PagedList>
    </>
  );
}

export function Rejects(): VNode {
  const { id } = route.value;
  return id === null ? <AllRejects /> : <OneReject id={id} />;
}
