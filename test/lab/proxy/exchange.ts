import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import { request as send, type Agent } from 'node:https';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { linesOf } from '../../../src/lib/lines.ts';
import { describeRequest, type ApiRequest } from './requests.ts';
import type { Streams } from './streams.ts';

function failure(code: number, reason = STATUS_CODES[code]?.replaceAll(' ', '')): object {
  return { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message: `injected ${code}` };
}

/** One request on its way through the proxy. Unless a hook answers or resets it, it passes unchanged. */
export class Exchange {
  readonly request: ApiRequest;
  private answer?: Promise<IncomingMessage>;
  private settled = false;
  /** The connection to the server, if that has switched to another protocol. */
  private upgraded?: Duplex;

  constructor(
    private readonly incoming: IncomingMessage,
    private readonly content: Buffer,
    private readonly response: ServerResponse,
    private readonly upstream: { server: string; agent: Agent; streams: Streams },
  ) {
    this.request = describeRequest(incoming, content);
  }

  /** Sends the request on and resolves to the server's status. The client hears nothing until the hook ends. */
  async forward(): Promise<number | undefined> {
    return (await this.upstreamAnswer()).statusCode;
  }

  /** Answers in the server's place; by default with a Status object. */
  respond(status: number, options: { headers?: Record<string, string>; body?: object } = {}): void {
    this.settle();
    this.request.status = status;
    this.response.writeHead(status, { 'content-type': 'application/json', ...options.headers });
    this.response.end(JSON.stringify(options.body ?? failure(status)));
  }

  /** Cuts the client's connection. After `forward`, the write has landed and its answer is lost. */
  reset(): void {
    this.settle();
    this.response.destroy();
  }

  /** Ends a watch as the server does when its time is up. */
  endWatch(lastEvent = ''): void {
    if (this.response.writableEnded) return;
    this.settle();
    if (!this.response.headersSent) this.response.writeHead(200, { 'content-type': 'application/json' });
    this.response.end(lastEvent);
  }

  /** Tells a watch that its resourceVersion is too old. */
  expireWatch(): void {
    this.endWatch(`${JSON.stringify({ type: 'ERROR', object: failure(410, 'Expired') })}\n`);
  }

  async deliver(): Promise<void> {
    if (this.settled) return;
    const answer = await this.upstreamAnswer();
    if (this.settled || this.response.destroyed) return void answer.destroy();
    if (this.upgraded) return this.switchProtocols(answer, this.upgraded);
    this.response.on('close', () => answer.destroy());
    this.response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    if (this.request.verb !== 'watch' || answer.statusCode !== 200) return pipeline(answer, this.response);
    // Whole lines, so that an injected event never lands inside another.
    for await (const line of linesOf(answer)) if (!this.settled) this.response.write(`${line}\n`);
    this.endWatch();
  }

  /** Passes on a failure between the proxy and the server, as a cut connection. */
  abort(): void {
    if (!this.settled) this.reset();
  }

  private switchProtocols({ headers }: IncomingMessage, server: Duplex): void {
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    this.incoming.socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
    this.upstream.streams.join(this.incoming.socket, server);
  }

  private settle(): void {
    this.settled = true;
    this.answer?.then((answer) => answer.destroy()).catch(() => undefined);
  }

  private upstreamAnswer(): Promise<IncomingMessage> {
    const { method, url, headers } = this.incoming;
    const { server, agent } = this.upstream;
    return (this.answer ??= new Promise((resolve, reject) => {
      const take = (answer: IncomingMessage): void => {
        this.request.status ??= answer.statusCode;
        resolve(answer);
      };
      const outgoing = send(`${server}${url}`, { method, headers, agent }, take);
      outgoing.on('upgrade', (answer, socket, head) => {
        socket.on('error', reject).unshift(head);
        this.upgraded = socket;
        take(answer);
      });
      outgoing.on('error', reject).end(this.content);
    }));
  }
}
