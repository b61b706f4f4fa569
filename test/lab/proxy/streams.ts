import { EventEmitter, once } from 'node:events';
import type { Duplex } from 'node:stream';

/** The upgraded connections that pass through a proxy, such as those of `exec`. */
export class Streams {
  /** In both directions, since the proxy started. */
  bytes = 0;
  private readonly sockets = new Set<Duplex>();
  private readonly progress = new EventEmitter();

  join(client: Duplex, server: Duplex): void {
    this.pass(client, server);
    this.pass(server, client);
  }

  async untilPassed(bytes: number): Promise<void> {
    while (this.bytes < bytes) await once(this.progress, 'data');
  }

  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Leaves the connections open, and passes nothing more. */
  stall(): void {
    for (const socket of this.sockets) socket.unpipe().pause();
  }

  private pass(from: Duplex, to: Duplex): void {
    this.sockets.add(from);
    from.pipe(to);
    from.on('error', () => to.destroy()).on('close', () => this.sockets.delete(from));
    from.on('data', ({ length }: Buffer) => {
      this.bytes += length;
      this.progress.emit('data');
    });
  }
}
