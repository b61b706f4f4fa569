import { readFileSync } from 'node:fs';
import { ServerResponse, type IncomingMessage } from 'node:http';
import { Agent, createServer, type Server } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Layout } from '../layout.ts';
import { listen } from '../loopback.ts';
import { Exchange } from './exchange.ts';
import type { ApiRequest } from './requests.ts';
import { Streams } from './streams.ts';

export type Hook = (request: ApiRequest, exchange: Exchange) => unknown;

/** Stands between a client and the lab's API server, to record requests and to make them go wrong. */
export class FaultProxy {
  readonly requests: ApiRequest[] = [];
  /** What hooks have thrown. */
  readonly errors: unknown[] = [];
  /** Added to every round trip. */
  latencyMs = 0;
  connections = 0;
  private readonly watches = new Set<Exchange>();
  private readonly streams = new Streams();
  private readonly agent: Agent;
  private readonly listener: Server;

  constructor(
    /** `ca` is the API server's, if that does not have the same certificate. */
    { key, certificate, ca }: Pick<Layout, 'key' | 'certificate'> & { ca?: string },
    private readonly server: string,
    public hook?: Hook,
  ) {
    const tls = { key: readFileSync(key), cert: readFileSync(certificate) };
    this.agent = new Agent({ keepAlive: true, ca: ca ?? tls.cert });
    this.listener = createServer({ ...tls, keepAliveTimeout: 0 }, (incoming, response) => {
      this.handle(incoming, response).catch(() => response.destroy());
    }).on('secureConnection', () => (this.connections += 1));
    this.listener.on('upgrade', (incoming: IncomingMessage) => {
      const { socket } = incoming;
      const response = new ServerResponse(incoming).on('finish', () => socket.end());
      response.assignSocket(socket.on('error', () => socket.destroy()));
      this.handle(incoming, response).catch(() => socket.destroy());
    });
  }

  get writes(): ApiRequest[] {
    return this.requests.filter(({ isWrite }) => isWrite);
  }

  /** Returns the address for a kubeconfig. The certificate and the tokens are those of the API server. */
  async start(): Promise<string> {
    return `https://127.0.0.1:${await listen(this.listener)}`;
  }

  endWatches(): void {
    for (const watch of this.watches) watch.endWatch();
  }

  expireWatches(): void {
    for (const watch of this.watches) watch.expireWatch();
  }

  get streamedBytes(): number {
    return this.streams.bytes;
  }

  untilStreamed(bytes: number): Promise<void> {
    return this.streams.untilPassed(bytes);
  }

  cutStreams(): void {
    this.streams.cut();
  }

  stallStreams(): void {
    this.streams.stall();
  }

  stop(): void {
    this.streams.cut();
    this.listener.close().closeAllConnections();
    this.agent.destroy();
  }

  private async handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { server, agent, streams } = this;
    const content = incoming.headers.upgrade ? Buffer.alloc(0) : await buffer(incoming);
    const exchange = new Exchange(incoming, content, response, { server, agent, streams });
    this.requests.push(exchange.request);
    if (exchange.request.verb === 'watch') {
      this.watches.add(exchange);
      response.on('close', () => this.watches.delete(exchange));
    }
    if (this.latencyMs > 0) await sleep(this.latencyMs);
    try {
      await this.hook?.(exchange.request, exchange);
    } catch (error) {
      this.errors.push(error);
    }
    await exchange.deliver().catch(() => exchange.abort());
  }
}
