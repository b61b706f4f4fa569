import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { linesOf } from '../../src/lib/lines.ts';
import { CHECKOUT } from './tools/plugin.ts';

export interface ChildLab {
  /** Its `LAB_DIR`. */
  folder: string;
  stop: () => Promise<void>;
}

/** Starts a lab in another process. */
export async function startChildLab(env: NodeJS.ProcessEnv): Promise<ChildLab> {
  // The command lasts until its input closes, so the lab ends with this process however that ends.
  const lab = spawn('npm', ['run', '-s', 'lab', '--', 'sh', '-c', 'echo "$LAB_DIR"; exec cat >/dev/null'], {
    cwd: CHECKOUT,
    env,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(lab, 'exit');
  const stop = async (): Promise<void> => {
    lab.stdin.end();
    await exited;
  };
  for await (const folder of linesOf(lab.stdout)) return { folder, stop };
  throw new Error('The lab did not start; its message is above.');
}
