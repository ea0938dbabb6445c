import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { correctReject, deleteReject, retryReject } from '../actions/rejects.tsx';
import type { Reject } from '../api/types.ts';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Json } from '../ui/Json.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { List } from '../ui/List.tsx';
import { PagedList } from '../ui/PagedList.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Empty } from '../ui/States.tsx';
import { Ago } from '../ui/Time.tsx';

function Entry({ reject }: { reject: Reject }): VNode {
  const { code, conversationId, payloadEncoding } = reject;
  return (
    <li class="entry">
      <div class="entry-head">
        <code class="badge warn">{code}</code>
        <span class="details">
          {conversationId !== null && (
            <span>
              <ConversationLink id={conversationId} />
            </span>
          )}
          <Ago at={reject.receivedAt} />
          {payloadEncoding === 'base64' && <span>bytes, shown as base64</span>}
        </span>
        <div class="buttons">
          <Action label="Correct and resubmit" run={() => correctReject(reject)} />
          {payloadEncoding === 'json' && <Action label="Retry" run={() => retryReject(reject)} />}
          <Action label="Delete" look="danger" run={() => deleteReject(reject)} />
        </div>
      </div>
      <p>
        <Sentence text={reject.message} />
      </p>
      <div class="payload">
        <Json json={reject.payload} />
      </div>
    </li>
  );
}

export function Rejects(): VNode {
  return (
    <>
      <PageHead title="Rejects" note="Queue messages that could not be accepted, newest first." />
      <PagedList<Reject>
        path="v1/rejects"
        query={{ order: 'newest' }}
        empty={
          <Empty title="No rejects" tone="good">
            A queue message that is not a valid envelope is kept here, with the reason.
          </Empty>
        }
      >
        {(rows) => <List rows={rows}>{(reject) => <Entry reject={reject} />}</List>}
      </PagedList>
    </>
  );
}
