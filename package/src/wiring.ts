// The names that `inorder init` writes into a Wrangler configuration, and by which `inorder/worker`
// tells inorder's events from those of the Worker around it.

/** Every minute. It is spelled unlike any usual trigger, so that it never reaches the user's own `scheduled`. */
export const CRON = '0-59 * * * *';

/** inorder's own queue is the Worker's name and this. */
export const OWN_QUEUE_SUFFIX = '-inorder';

/** A dead-letter queue is the name of the queue that feeds it and this. For inorder's own, the Worker's name and this. */
export const DEAD_LETTER_SUFFIX = '-inorder-dlq';

/** The binding of inorder's own queue in a Worker that uses `QUEUE` for something else. */
export const SPARE_QUEUE_BINDING = 'INORDER_QUEUE';
