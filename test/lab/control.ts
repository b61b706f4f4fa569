import { createServer } from 'node:http';
import { listen } from './loopback.ts';
import type { Fleet } from './nodes/fleet.ts';

/** Serves, on loopback, what cannot be asked through the API server. Returns its address. */
export async function serveControl(
  fleet: Fleet,
  actions: Record<string, () => Promise<void>>,
): Promise<string> {
  async function perform(path: string): Promise<void> {
    if (actions[path]) return actions[path]();
    const [, name = '', action, period] = /^\/nodes\/([^/]+)\/(\w+)(?:\/(\d+))?$/.exec(path) ?? [];
    if (action === 'add') return fleet.add(name, 'zone-a', true, period ? Number(period) : undefined);
    const machine = fleet.machines.get(name);
    if (!machine || (action !== 'running' && action !== 'frozen' && action !== 'off')) {
      throw new Error(`no such node or action: ${path}`);
    }
    machine.switchTo(action);
  }

  const server = createServer(({ method, url = '' }, response) => {
    if (method !== 'POST') return void response.writeHead(405).end();
    perform(url).then(
      () => response.writeHead(204, { connection: 'close' }).end(),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  return `http://127.0.0.1:${await listen(server)}`;
}
