import { once } from 'node:events';

/** The bytes of JavaScript objects and buffers in a Worker's isolate, by its inspector. */
export async function heapBytes(miniflare, workerName) {
  const url = new URL(`/${workerName}`, await miniflare.getInspectorURL());
  const socket = new WebSocket(url, { headers: { origin: `http://${url.host}` } });
  await once(socket, 'open');
  const answered = new Promise((resolve, reject) => {
    socket.addEventListener('close', () => reject(new Error('The inspector hung up.')));
    socket.addEventListener('message', ({ data }) => {
      const message = JSON.parse(data);
      if (message.id === 1) resolve(message.result);
    });
  });
  socket.send(JSON.stringify({ id: 1, method: 'Runtime.getHeapUsage' }));
  const { usedSize, backingStorageSize } = await answered;
  // The inspector takes one client at a time.
  socket.close();
  await once(socket, 'close');
  return usedSize + backingStorageSize;
}
