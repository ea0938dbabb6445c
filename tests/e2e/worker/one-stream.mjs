// A user's Worker as the README has it: one queue, and `apply`. An event with no `value` cannot be applied.
import { createInorder, stream } from 'inorder/worker';

const ordered = createInorder({
  bindings: { db: 'APP_DB' },
  retryDelays: [],
  gapTimeout: '200ms',
  streams: {
    orders: stream({
      queue: 'orders',
      key: (event) => event.id,
      seq: (event) => event.n,
      apply: (event, { db, key }) =>
        db.prepare('INSERT INTO rows (key, value) VALUES (?, ?)').bind(key, event.value ?? null),
    }),
  },
});

export class InorderDispatcher extends ordered.InorderDispatcher {}
export class InorderRunner extends ordered.InorderRunner {}

export default ordered.wrap({}, { path: '/ops/inorder' });
