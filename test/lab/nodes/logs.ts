import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { keyOf } from '../api/mirror.ts';
import type { Layout } from '../layout.ts';
import { listen } from '../loopback.ts';

/** What a pod has printed. Its containers share one log. */
export class PodLog {
  text = '';
  private ended = false;
  private readonly followers = new Set<ServerResponse>();

  write(text: string): void {
    this.text += text;
    for (const follower of this.followers) follower.write(text);
  }

  end(): void {
    this.ended = true;
    for (const follower of this.followers) follower.end();
    this.followers.clear();
  }

  serve(query: URLSearchParams, response: ServerResponse): void {
    const lines = this.text.split(/(?<=\n)/);
    const first = Math.max(0, lines.length - Number(query.get('tailLines') ?? Infinity));
    response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
    response.write(lines.slice(first).join(''));
    if (this.ended || query.get('follow') !== 'true') return void response.end();
    this.followers.add(response.on('close', () => this.followers.delete(response)));
  }
}

/** The kubelet endpoint from which the API server fetches `pods/log`, for all nodes. */
export class LogServer {
  port = 0;
  private readonly logs = new Map<string, PodLog>();

  async start({ key, certificate }: Layout): Promise<this> {
    const tls = { key: readFileSync(key), cert: readFileSync(certificate), keepAliveTimeout: 0 };
    this.port = await listen(createServer(tls, (request, response) => this.answer(request, response)));
    return this;
  }

  open({ metadata }: Pod): PodLog {
    const log = new PodLog();
    this.logs.set(keyOf(metadata), log);
    return log;
  }

  discard({ metadata }: Pod): void {
    this.logs.delete(keyOf(metadata));
  }

  private answer(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url ?? '', 'https://127.0.0.1');
    const [, route, namespace, name] = pathname.split('/');
    const log = route === 'containerLogs' ? this.logs.get(keyOf({ namespace, name })) : undefined;
    if (log) log.serve(searchParams, response);
    else response.writeHead(404).end('a simulated node serves only the logs of its pods');
  }
}
