import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeEach, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';

export const folder = mkdtempSync(join(tmpdir(), 'connection-'));
afterAll(() => rmSync(folder, { recursive: true }));

beforeEach(() => {
  vi.stubEnv('HOME', folder);
  for (const name of Object.keys(process.env)) {
    if (/_proxy$|^KUBE|^POD_NAMESPACE$/i.test(name)) vi.stubEnv(name, undefined);
  }
});
afterEach(() => vi.unstubAllEnvs());

export function write(name, content, mode = 0o600) {
  const file = join(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(
    file,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content),
    { mode },
  );
  return file;
}

export function kubeconfig(cluster, user = {}, context = {}) {
  return {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', ...context } }],
  };
}

/** Writes NAME.crt and NAME.key. Without an issuer it is its own authority. */
export function certificate(name, alternativeNames = `DNS:${name}`, issuer?) {
  const signing = issuer ? ['-CA', `${issuer}.crt`, '-CAkey', `${issuer}.key`] : [];
  const command = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${name} -addext subjectAltName=${alternativeNames} -keyout ${name}.key -out ${name}.crt`;
  execFileSync('openssl', [...command.split(' '), ...signing], { cwd: folder, stdio: 'pipe' });
  const read = (suffix) => readFileSync(join(folder, name + suffix), 'utf8');
  return { cert: read('.crt'), key: read('.key') };
}

async function listen(server) {
  const sockets: net.Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => socket.destroy())));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: server.address().port, sockets };
}

/** Answers with what it received; 401 for the token "stale". Plain HTTP without `identity`. */
export async function echoServer(identity?) {
  const answer = async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const client = request.socket.getPeerCertificate?.().subject?.CN;
    const { servername } = request.socket;
    response.statusCode = request.headers.authorization === 'Bearer stale' ? 401 : 200;
    response.end(
      JSON.stringify({ url: request.url, headers: request.headersDistinct, client, servername, body }),
    );
  };
  const { port, sockets } = await listen(
    identity
      ? https.createServer({ ...identity, requestCert: true, rejectUnauthorized: false }, answer)
      : http.createServer(answer),
  );
  return { port, sockets, url: `${identity ? 'https' : 'http'}://127.0.0.1:${port}` };
}

function tunnel(socket, port, greeting) {
  const upstream = net.connect(port, '127.0.0.1', () => {
    socket.write(greeting);
    socket.pipe(upstream).pipe(socket);
  });
  upstream.on('error', () => socket.destroy());
}

/** Both proxies send every host name to loopback. */
export async function httpProxy() {
  const asked: string[] = [];
  const server = http.createServer().on('connect', (request, socket) => {
    asked.push([request.url, request.headers['proxy-authorization']].join(' ').trim());
    tunnel(socket, Number(request.url.split(':')[1]), 'HTTP/1.1 200 OK\r\n\r\n');
  });
  return { asked, address: `127.0.0.1:${(await listen(server)).port}` };
}

export async function socksProxy() {
  const asked: string[] = [];
  const server = net.createServer((socket) =>
    socket.once('data', () => {
      socket.write(Buffer.from([5, 0]));
      socket.once('data', (request) => {
        asked.push(request.subarray(5, -2).toString());
        tunnel(socket, request.readUInt16BE(request.length - 2), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      });
    }),
  );
  return { asked, address: `127.0.0.1:${(await listen(server)).port}` };
}

export async function silentServer() {
  return `127.0.0.1:${(await listen(net.createServer())).port}`;
}
