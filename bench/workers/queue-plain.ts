// The ceiling: one D1 batch for each queue batch, with no order and no dedupe.
import { consumer, record } from './queue-common.ts';

export default consumer(({ messages }, { DB }) => DB.batch(messages.map(({ body }) => record(DB, body))));
