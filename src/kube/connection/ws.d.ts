// The part of `ws` that the plugin and the lab use. The library has no types of its own.
declare module 'ws' {
  import { EventEmitter } from 'node:events';
  import type { IncomingMessage } from 'node:http';
  import type { Duplex } from 'node:stream';

  export class WebSocket extends EventEmitter {
    constructor(url: string, protocol: string, options: object);
    readonly isPaused: boolean;
    send(data: Buffer, sent?: (error?: Error | null) => void): void;
    pause(): void;
    resume(): void;
    /** Closes the connection after all that was sent. */
    close(): void;
    terminate(): void;
  }

  export class WebSocketServer {
    constructor(options: { noServer: true; handleProtocols: (offered: Set<string>) => string | false });
    handleUpgrade(
      request: IncomingMessage,
      socket: Duplex,
      head: Buffer,
      upgraded: (socket: WebSocket) => void,
    ): void;
  }
}
