import { randomBytes } from 'node:crypto';
import { type Ref, kindName } from '../../kube/objects/kinds.ts';
import type { Pod } from '../../kube/objects/types.ts';
import { RollbackRequired, Failure } from '../../lib/errors.ts';
import { removeOurPod } from '../copying/pod-life.ts';
import { lastLogLines } from '../copying/pod-log.ts';
import { PodWatch, NotBeside } from '../copying/pod-watch.ts';
import { ensureExists } from '../create.ts';
import type { StepContext } from '../step.ts';
import type { Stamp } from '../../storage/stamp.ts';
import script from './proof.sh';

export type ProofMode = 'try' | 'mark' | 'find' | 'unmark' | 'expect';

const PROOF_EXIT = { EXIT_NO_TOOL: 64, EXIT_UNWRITABLE: 65, EXIT_OTHER_DISK: 66 };

interface ProofRun {
  pod: Ref<'Pod'>;
  manifest: string;
  mode: ProofMode;
  token?: string;
  /** A volume whose address may be wrong or dead, so that a failed mount is not waited out. */
  doubted?: string;
  guard?: () => void;
}

/** The pod did not run, or could not do what it was to do. */
export class NotProved extends RollbackRequired {}

export function marksOf({ id }: Stamp): string {
  return `.kubectl-storage-proof-${id.slice(0, 8)}-`;
}

export function newToken(): string {
  return randomBytes(16).toString('hex');
}

function withScript(planned: Pod, { mode, token = '' }: ProofRun, stamp: Stamp): Pod {
  const variables = { ...PROOF_EXIT, MODE: mode, MARKS: marksOf(stamp), TOKEN: token };
  const env = Object.entries(variables).map(([name, value]) => ({ name, value: String(value) }));
  // The kubelet expands `$(NAME)` in a command and its arguments, and turns `$$` into `$`.
  const literal = (word: string): string => word.replaceAll('$', () => '$$');
  const containers = planned.spec.containers.map((one) => ({
    ...one,
    command: ['sh', '-c', literal(script), 'proof'],
    args: one.args?.map(literal),
    env: [...(one.env ?? []), ...env],
  }));
  return { ...planned, spec: { ...planned.spec, containers } };
}

async function startPod(run: ProofRun, context: StepContext): Promise<PodWatch> {
  const { pod, manifest, doubted, guard } = run;
  const { all } = context.manifests;
  const planned = all[manifest] as Pod | undefined;
  if (!planned) throw new Failure(`The journal has no manifest named ${manifest}.`);
  all[manifest] = withScript(planned, run, context.stamp);
  await ensureExists({ action: 'create', object: pod, manifest, replaces: true }, context).finally(
    () => (all[manifest] = planned),
  );
  const created = await context.cluster.get(pod);
  if (!created) throw new Failure(`${kindName(pod)} was deleted as soon as it was created.`);
  const watch = new PodWatch(created, context, guard);
  await watch.started(doubted ? { volume: doubted } : undefined).catch((error: unknown) => {
    if (error instanceof NotBeside) throw new NotProved(`pv/${doubted} cannot be mounted: ${error.message}`);
    throw error instanceof RollbackRequired ? new NotProved(error.message, error.next) : error;
  });
  return watch;
}

/** Runs the pod to its end, and deletes it. Resolves to false if it did not find what it looked for. */
export async function runProofPod(run: ProofRun, context: StepContext): Promise<boolean> {
  const { pod } = run;
  await removeOurPod(pod, context);
  const watch = await startPod(run, context);
  // A hard NFS mount blocks for as long as its server is away.
  await context.until({
    informers: [context.cluster.informer('Pod', pod.namespace), context.cluster.informer('Node')],
    outstanding: () => {
      run.guard?.();
      watch.assertAlive();
      return watch.ending ? undefined : `${kindName(pod)} is still running`;
    },
  });
  const status = watch.ending?.exitCode;
  if (status !== 0 && status !== PROOF_EXIT.EXIT_OTHER_DISK) {
    const advice =
      status === PROOF_EXIT.EXIT_UNWRITABLE
        ? 'It cannot write to the top folder of the disk. If the storage refuses root, pass --as-owner.'
        : 'Its image needs sh, grep, rm and touch. Pass another with --image.';
    throw new NotProved(`${kindName(pod)} failed with exit status ${status}.`, [
      advice,
      ...(await lastLogLines(pod, context)),
    ]);
  }
  await removeOurPod(pod, context);
  return status === 0;
}
