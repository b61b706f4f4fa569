import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { linesOf } from '../../../../src/lib/lines.ts';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';

/** Starts a lab for this run, unless there is one already or another cluster is given. */
export default async function setup(): Promise<(() => Promise<void>) | undefined> {
  if (process.env.LAB_DIR || process.env.E2E_KUBECONFIG) return undefined;
  // The command lasts until its input closes, so the lab ends with this process however that ends.
  const lab = spawn('npm', ['run', '-s', 'lab', '--', 'sh', '-c', 'echo "$LAB_DIR"; exec cat >/dev/null'], {
    cwd: CHECKOUT,
    env: { LAB_NODE_STATUS_PERIOD_MS: '250', ...process.env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(lab, 'exit');
  for await (const folder of linesOf(lab.stdout)) {
    process.env.LAB_DIR = folder;
    return async () => {
      lab.stdin.end();
      await exited;
    };
  }
  throw new Error('The lab did not start; its message is above.');
}
