import type { IncomingMessage } from 'node:http';
import type { Upgrade, UpgradeRequest } from './transport.ts';

/** `options` are those of `https.request`. */
export async function openWebSocket(
  server: URL,
  { path, protocol, signal }: UpgradeRequest,
  options: object,
): Promise<Upgrade> {
  const { WebSocket } = await import('ws');
  signal.throwIfAborted();
  const socket = new WebSocket(server.origin.replace(/^http/, 'ws') + path, protocol, {
    ...options,
    perMessageDeflate: false,
    // A mask hides a frame from caching proxies, as TLS does already. One of zeros saves a pass over every byte.
    ...(server.protocol === 'https:' && { generateMask: (mask: Buffer) => mask.fill(0) }),
  });
  const abort = (): void => socket.terminate();
  signal.addEventListener('abort', abort);
  return new Promise<Upgrade>((resolve, reject) => {
    socket.on('error', reject);
    socket.on('unexpected-response', (_: unknown, refusal: IncomingMessage) => resolve({ refusal }));
    socket.on('open', () => {
      signal.removeEventListener('abort', abort);
      // The first messages may have come with the handshake, and the caller does not listen yet.
      socket.pause();
      resolve({ socket });
    });
  });
}
