// Faults that the simulation must catch. Each replaces one piece of text, which occurs once in its file.

export interface Fault {
  name: string;
  file: string;
  sound: string;
  faulty: string;
  /** The simulation that must catch it, where that is not `the_promises`. */
  test?: string;
}

const SCHEDULER = 'src/scheduler';

const IN_THE_USERS_TABLE: readonly Fault[] = [
  {
    name: 'table: a gap is skipped by default',
    file: 'src/config/stream_settings.rs',
    sound: 'env.choice("ON_GAP", &[block, skip])',
    faulty: 'env.choice("ON_GAP", &[skip, block])',
  },
  {
    name: 'table: an event whose code failed counts as applied',
    file: 'src/log/apply.rs',
    sound: 'let Ok(applied) = Applied::event(invocation, stream, id, &event) else { break };',
    faulty: 'let applied = Applied::event(invocation, stream, id, &event).unwrap_or_default();',
  },
  {
    name: 'table: a replay runs the statements again',
    file: 'src/turns/actions.rs',
    sound: 'invocation.settings.streams.of(id).require_replays()?;',
    faulty: '',
  },
  {
    name: 'table: a counter that restarts is applied on top of its old run',
    file: 'src/log/numbered.rs',
    sound: 'self.stop(&state.id, Stop::Conflict);',
    faulty: '',
  },
  {
    name: 'table: each key of a live queue has a false gap',
    file: 'src/log/numbered.rs',
    sound: 'start.or(found.flatten().map(|last| last + 1))',
    faulty: 'start.or(found.flatten().and(None))',
  },
  {
    name: 'table: a handler that throws is never taken to be down',
    file: 'src/host.rs',
    sound: 'Cause::Handler | Cause::TimedOut) &&',
    faulty: 'Cause::TimedOut) &&',
  },
  {
    name: 'table: an older event is applied over a newer one',
    file: 'src/log/order.rs',
    sound: '(Some(_), OnStale::Keep) => Status::Stale,',
    faulty: '(Some(_), OnStale::Keep) => return Ok(Place::Stamp { is_stale: false }),',
  },
  {
    name: 'table: a replay sends its follow-ups again',
    file: 'src/log/apply.rs',
    sound: '.filter(|_| !is_replay)',
    faulty: '',
  },
  {
    name: 'table: an event that D1 could not store is acknowledged',
    file: 'src/consumer/intake.rs',
    sound: 'message.retry(delay);',
    faulty: 'message.ack();',
  },
];

export const FAULTS: readonly Fault[] = [
  ...IN_THE_USERS_TABLE.map((fault) => ({ ...fault, test: 'the_users_table' })),
  {
    name: 'appending: expectedSeq is not checked in the transaction',
    file: 'src/log/log.sql',
    sound: "OR coalesce(c.head_seq, 0) <> assumed.value ->> 'head'",
    faulty: '',
  },
  {
    name: 'appending: an append with no key is repeated',
    file: 'src/delivery/appending.rs',
    sound: 'Err(_) if envelopes.iter().all(Envelope::is_idempotent) => {}',
    faulty: 'Err(_) => {}',
  },
  {
    name: 'appending: the relay ignores a failed send',
    file: 'src/outbox/relay.rs',
    sound: 'send_packed(invocation, &envelopes).await?;',
    faulty: 'send_packed(invocation, &envelopes).await.ok();',
  },
  {
    name: 'appending: a queue message is acked though its write failed',
    file: 'src/consumer/intake.rs',
    sound: 'message.retry(delay);',
    faulty: 'message.ack();',
  },

  {
    name: 'gaps: a gap is flagged at half its time',
    file: `${SCHEDULER}/gaps.rs`,
    sound: 'overdue_if_seen_by(now, ',
    faulty: 'overdue_if_seen_by(now + lane.stream.gaps.timeout / 2, ',
  },
  {
    name: 'gaps: a skip ignores a message that has just arrived',
    file: 'src/conversation/conversation.sql',
    sound: 'AND seq BETWEEN assumed.value ->> 2 AND assumed.value ->> 3',
    faulty: 'AND 0',
  },
  {
    name: 'gaps: the handler is not told of a skip',
    file: 'src/gaps/flag.rs',
    sound: 'self.note_skipped(passed, SkipReason::Gap);',
    faulty: '',
  },
  {
    name: 'gaps: the clock runs while the consumer has put messages off',
    file: 'src/gaps/clock.rs',
    sound: 'self.add(Delay { from: Time(0), until, cause: Cause::PutOff });',
    faulty: '',
  },
  {
    name: 'gaps: the clock runs while the queue is behind',
    file: 'src/gaps/clock.rs',
    sound: 'self.add_backlog(oldest, now, policy.timeout / 2, Cause::Backlog, policy);',
    faulty: '',
  },
  {
    name: 'gaps: a source is trusted beyond the range',
    file: 'src/gaps/repair.rs',
    sound: ' && (seqs.from_seq..=seqs.to_seq).contains(&it.seq)',
    faulty: '',
  },

  {
    name: 'turns: a save does not check the version',
    file: 'src/conversation/conversation.sql',
    sound: 'WHERE c.version IS NOT assumed.value ->> 1',
    faulty: 'WHERE c.version IS NULL',
  },
  {
    name: 'turns: leases are not renewed',
    file: 'src/turns/attempts.rs',
    sound: 'turn.due_at = expires_at;',
    faulty: '',
  },
  {
    name: 'turns: any attempt may complete after a commit',
    file: 'src/turns/settle.rs',
    sound: '|turn| turn.winner.is_none() || turn.holder == lease',
    faulty: '|_| true',
  },
  {
    name: 'turns: a conversation keeps its place after its turn',
    file: 'src/conversation/conversation.sql',
    sound: '    :now\n  )}},\n  has_queued_turns',
    faulty: '    c.ready_since\n  )}},\n  has_queued_turns',
  },
  {
    name: 'turns: an outcome that waits for a later round lapses',
    file: `${SCHEDULER}/calls.rs`,
    sound: '} else {\n                    overdue.remove(id);',
    faulty: '} else {',
  },
  {
    name: 'turns: a slot is free before its outcome is recorded',
    file: `${SCHEDULER}/calls.rs`,
    sound: 'call.parked_until.is_some() && call.outcome.is_some()',
    faulty: 'call.outcome.is_some()',
  },
  {
    name: 'turns: attempts are spent while the stream is held',
    file: `${SCHEDULER}/launches.rs`,
    sound: 'return Outcome::Uncounted(failure.clone());',
    faulty: '',
  },
  {
    name: 'turns: a batch that SQL refuses is not parted',
    file: `${SCHEDULER}/round.rs`,
    sound: 'StoreError::Refused(_) | StoreError::Stale => work.split(),',
    faulty: 'StoreError::Stale => work.split(),',
  },
  {
    name: 'turns: a save ignores a message that restarts its turn',
    file: 'src/conversation/conversation.sql',
    sound: 'OR {{is_overtaken((assumed.value ->> 4))}}',
    faulty: '',
  },

  {
    name: 'streams: a pause does not stop claims',
    file: 'src/turns/turns.sql',
    sound: 'SELECT paused OR NOT :knows_stream',
    faulty: 'SELECT NOT :knows_stream',
  },
  {
    name: 'streams: conversations keep their old stream',
    file: 'src/upkeep/services.rs',
    sound: '[Self::Relabel, Self::Resume]',
    faulty: '[Self::Resume, Self::Resume]',
  },
  {
    name: 'databases: old code may begin a conversation',
    file: 'src/placement/placement.sql',
    sound: '(c.id IS NULL AND $1 IS NOT {{newest_layout}})',
    faulty: '(c.id IS NULL AND $1 IS 0)',
  },

  {
    name: 'upkeep: the sweep claims nothing',
    file: `${SCHEDULER}/mod.rs`,
    sound: 'if !self.is_producer() {\n            self.agenda.due_now(Task::Round);',
    faulty: 'if !self.is_producer() {',
  },
  {
    name: 'upkeep: erasing leaves the version alone',
    file: 'src/upkeep/erase.sql',
    sound: 'version = version + 1,',
    faulty: '',
  },
  {
    name: 'upkeep: retention takes late messages',
    file: 'src/upkeep/retention.sql',
    sound: 'AND old.unapplied IS NULL',
    faulty: '',
  },
  {
    name: 'upkeep: retention leaves the last applied message',
    file: 'src/upkeep/retention.sql',
    sound: '), $1.applied_seq)',
    faulty: '), $1.applied_seq - 1)',
  },
];
