import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';

/** kubectl's connection flags, as given. */
export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  cluster?: string;
  user?: string;
  namespace?: string;
  as?: string;
  asGroups?: string[];
  asUid?: string;
}

export interface HttpRequest {
  method: string;
  /** Path and query, already encoded. */
  path: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export interface UpgradeRequest extends Pick<HttpRequest, 'path' | 'signal'> {
  protocol: string;
}

/** The open WebSocket, which is paused, or the server's refusal. */
export type Upgrade = { socket: WebSocket } | { refusal: IncomingMessage };

/** Authenticated HTTP to the API server that kubectl would address, over kept-alive connections. */
export interface Transport {
  context: string;
  server: string;
  /** From `-n`, else the context, else `default`. */
  namespace: string;
  /** Resolves when the headers arrive, whatever the status. Rejects with Node's own error if they never do. */
  send(request: HttpRequest): Promise<IncomingMessage>;
  /** Opens a WebSocket, with the same credentials, proxy and TLS settings. The signal ends only the handshake. */
  upgrade(request: UpgradeRequest): Promise<Upgrade>;
  /** Called after a 401. Resolves to true if there are new credentials to try. */
  renewCredentials(): Promise<boolean>;
  close(): void;
}
