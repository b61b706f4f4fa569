import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';

// The subshell waits for the end of descriptor 3, then kills the process group that it shares with the program.
const WATCHER = '(trap "" TERM; read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &';
const TETHER = `exec 3<&0; ${WATCHER} exec "$@" </dev/null 3<&-`;

/**
 * Starts a program in a process group of its own, out of reach of the terminal's Ctrl-C. The group is killed
 * when the program ends, when its `stdin` is closed, or when the lab dies, even by SIGKILL.
 */
export function spawnTethered(
  command: string[],
  output: number | 'pipe',
  options: { env: NodeJS.ProcessEnv; cwd?: string },
): ChildProcess {
  const stdio: ['pipe', typeof output, typeof output] = ['pipe', output, output];
  return spawn('/bin/sh', ['-c', TETHER, 'sh', ...command], { ...options, detached: true, stdio });
}

/** As `spawnTethered`, for a program that reads its input. Its group is killed when `stdio[3]` is closed. */
export function spawnTetheredReader(
  command: string[],
  options: { env: NodeJS.ProcessEnv; cwd?: string },
): ChildProcessWithoutNullStreams {
  const stdio: 'pipe'[] = ['pipe', 'pipe', 'pipe', 'pipe'];
  const args = ['-c', `${WATCHER} exec "$@" 3<&-`, 'sh', ...command];
  return spawn('/bin/sh', args, { ...options, detached: true, stdio });
}
