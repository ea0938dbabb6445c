// The handler of the in-process systems. It notes each call in memory, and one long request passes the
// notes to the webhook in bulk, so that the driver learns of them with no call for each.

interface Message {
  delayMs: number;
}

const handled: Message[][] = [];

export async function handle(messages: Message[]): Promise<void> {
  handled.push(messages);
  for (const { delayMs } of messages) if (delayMs) await scheduler.wait(delayMs);
}

/** Runs until the runtime stops. */
export async function report(webhookUrl: string): Promise<never> {
  for (;;) {
    if (handled.length === 0) await scheduler.wait(1);
    else await fetch(webhookUrl, { method: 'POST', body: JSON.stringify(handled.splice(0)) });
  }
}
