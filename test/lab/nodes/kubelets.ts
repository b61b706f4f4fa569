import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createTunnel, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { EXEC_PROTOCOL } from '../../../src/kube/client/pod-stream.ts';
import type { Layout } from '../layout.ts';
import type { Fleet } from './fleet.ts';
import { summaryOf } from './stats.ts';

async function answer(
  fleet: Fleet,
  port: number,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://127.0.0.1');
  const [, route, namespace, name] = pathname.split('/');
  const log = route === 'containerLogs' ? fleet.logs.find(namespace, name) : undefined;
  if (log) return log.serve(searchParams, response);
  if (pathname !== '/stats/summary')
    return void response.writeHead(404).end('a simulated node serves only logs, statistics and exec');
  const machine = fleet.machineOn(port);
  if (machine?.state !== 'running') return void response.destroy();
  const summary = await summaryOf(machine);
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(summary));
}

const webSockets = new WebSocketServer({
  noServer: true,
  handleProtocols: (offered) => offered.has(EXEC_PROTOCOL) && EXEC_PROTOCOL,
});

function upgrade(fleet: Fleet, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://127.0.0.1');
  const [, route, namespace, name] = pathname.split('/');
  const run = route === 'exec' ? fleet.runOf(namespace, name) : undefined;
  const execs = run?.machine.state === 'running' ? run.execs : undefined;
  socket.on('error', () => socket.destroy());
  if (!execs) return void socket.end('HTTP/1.1 500 Internal Server Error\r\n\r\ncontainer not found');
  const command = searchParams.getAll('command');
  webSockets.handleUpgrade(request, socket, head, (upgraded) => void execs.serve(command, upgraded));
}

/**
 * Answers for every kubelet. The API server proxies to no node that has a loopback address, so the nodes have one
 * that is reserved for documentation, and the API server sends all that is meant for them into this Unix socket, as it
 * would to Konnectivity. Nothing is passed on from there.
 */
export async function serveKubelets(
  { key, certificate, kubelets: socketPath }: Layout,
  fleet: Fleet,
): Promise<void> {
  const tls = { key: readFileSync(key), cert: readFileSync(certificate), keepAliveTimeout: 0 };
  const tunnel = createTunnel().on('connect', ({ url = '' }, socket) => {
    const port = Number(url.split(':').at(-1));
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    createServer(tls, (request, response) => void answer(fleet, port, request, response))
      .on('upgrade', (request, upgraded, head) => upgrade(fleet, request, upgraded, head))
      .emit('connection', socket);
  });
  await once(tunnel.listen(socketPath), 'listening');
}
