import type { ServerResponse } from 'node:http';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { keyOf } from '../api/mirror.ts';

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

/** The logs of all pods. */
export class PodLogs {
  private readonly logs = new Map<string, PodLog>();

  open({ metadata }: Pod): PodLog {
    const log = new PodLog();
    this.logs.set(keyOf(metadata), log);
    return log;
  }

  discard({ metadata }: Pod): void {
    this.logs.delete(keyOf(metadata));
  }

  find(namespace: string | undefined, name: string | undefined): PodLog | undefined {
    return this.logs.get(keyOf({ namespace, name }));
  }
}
