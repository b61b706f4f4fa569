import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { StreamLost } from '../../src/kube/client/pod-stream.ts';
import { SessionFailed } from '../../src/steps/copying/archives/remote-volume.ts';
import { sessionCommand } from '../../src/steps/copying/script.ts';

let pods = 0;

/** The default image has no tools for attributes. BusyBox answers to these names that it has no such applet. */
export function withoutAttributeTools(disks) {
  for (const name of ['getfattr', 'setfattr']) fs.symlinkSync('busybox', join(disks.root, 'applets', name));
}

/** A pod that the plugin can run commands in, as local processes. */
export function startLinked(disks, pass, { through = [], ...options } = {}) {
  const LINK = `link-${++pods}`;
  const pod = disks.start(pass, { LINK, LEASE_SECONDS: '600', TMPDIR: disks.root, through, ...options });
  const leaders = new Set([pod.child]);
  const killGroup = (child) => {
    try {
      if (leaders.delete(child)) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // The whole group has ended already.
    }
  };
  // As in a container, the end of the first process ends all others.
  pod.child.on('exit', () => [...leaders].forEach(killGroup));
  const session = (...words) => {
    const [program, ...args] = [...through, ...sessionCommand(LINK, words)];
    const child = spawn(program, args, { env: pod.env, cwd: disks.root, detached: true });
    leaders.add(child.on('close', () => killGroup(child)));
    child.stdin.on('error', () => undefined);
    return Object.assign(child, { killGroup: () => killGroup(child) });
  };
  const open = async (word) => {
    const { stdin, stdout } = session(word);
    const write = (chunk, _, done) => stdin.write(chunk, () => done());
    const final = (done) => (stdin.end(), done());
    const stream = new Duplex({ write, final, read: () => stdout.resume() });
    stdout.on('data', (chunk) => stream.push(chunk) || stdout.pause()).on('end', () => stream.push(null));
    return Object.assign(stream, { complaints: [] });
  };
  return { ...pod, session, open };
}

/** The `RemoteVolume` of such a pod. Its connection is lost whenever `carried` passes the first of `cuts`. */
export class LocalVolume {
  signal = new AbortController().signal;
  carried = 0;
  cuts = [];
  isPatient = true;
  /** Called with the name of each function before it runs. */
  before = (name) => name;

  constructor(disks, pass, options?) {
    this.pod = startLinked(disks, pass, options);
  }

  report() {}

  async reconnect(lost) {
    if (!this.isPatient) throw lost;
  }

  /** Returns the bytes that get through. */
  pass(chunk) {
    const part = chunk.subarray(0, Math.max(0, (this.cuts[0] ?? Infinity) - this.carried));
    this.carried += part.length;
    if (part.length < chunk.length) this.cuts.shift();
    return part;
  }

  async *run(words, input = []) {
    this.before(words[0]);
    const whole = Buffer.concat(input);
    const child = this.pod.session('in_volume', `${whole.length}`, ...words);
    const [closed, complaints] = [once(child, 'close'), text(child.stderr)];
    try {
      const sent = this.pass(whole);
      if (sent.length < whole.length) {
        child.stdout.resume();
        child.stdin.end(sent);
        await closed;
        throw new StreamLost('The input was cut.');
      }
      child.stdin.write(sent);
      for await (const chunk of child.stdout) {
        const part = this.pass(chunk);
        yield part;
        if (part.length < chunk.length) throw new StreamLost('The output was cut.');
      }
      const [code] = await closed;
      if (code !== 0) throw new SessionFailed(`${words[0]} exited with ${code}: ${await complaints}`);
    } finally {
      child.killGroup();
    }
  }
}
