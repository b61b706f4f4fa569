import { UsageError } from '../model/errors.ts';
import { refOf, type Ref } from '../model/kinds.ts';
import { parseTargets } from '../model/targets.ts';
import type { RequestFor } from '../model/request.ts';
import type { Job, WriteOptions } from './job.ts';
import { jobsFor } from './new-jobs.ts';
import { carryOut } from './operate.ts';
import type { Session } from './session.ts';

/** Keeps a journal well within the size of a ConfigMap. */
const TARGETS_PER_OPERATION = 100;

export interface RetainSelection {
  names: string[];
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
}

/** A volume's operation is kept in the namespace of its claim, for as long as it has one. */
async function homeOf({ cluster }: Session, target: Ref): Promise<string> {
  if (target.namespace) return target.namespace;
  const volume = await cluster.get({ kind: 'PersistentVolume', name: target.name });
  return (
    (volume?.status?.phase === 'Bound' ? volume.spec.claimRef?.namespace : undefined) ?? cluster.namespace
  );
}

async function targetsOf(
  { cluster }: Session,
  { names, selector, all, allNamespaces }: RetainSelection,
): Promise<Ref[]> {
  const isSweep = selector !== undefined || all === true || allNamespaces === true;
  if (isSweep === names.length > 0) {
    throw new UsageError(isSweep ? 'Give names, or -l, --all and -A, but not both.' : 'Say what to retain.', [
      'kubectl storage retain deploy/jenkins',
      'kubectl storage retain --all',
    ]);
  }
  if (!isSweep)
    return parseTargets(
      names,
      ['PersistentVolume', 'PersistentVolumeClaim', 'Deployment', 'StatefulSet'],
      cluster.namespace,
    );
  const scope = {
    namespace: allNamespaces ? undefined : cluster.namespace,
    labelSelector: selector,
    metadataOnly: true,
  };
  const kinds =
    selector === undefined
      ? (['PersistentVolumeClaim'] as const)
      : (['PersistentVolumeClaim', 'Deployment', 'StatefulSet'] as const);
  return (await Promise.all(kinds.map((kind) => cluster.list(kind, scope))))
    .flat()
    .map((object) => refOf(object));
}

export async function retain(
  session: Session,
  selection: RetainSelection,
  goal: RequestFor<'retain'>['goal'],
  options: WriteOptions,
): Promise<number> {
  const byNamespace = new Map<string, Ref[][]>();
  for (const target of await targetsOf(session, selection)) {
    const namespace = await homeOf(session, target);
    const batches = byNamespace.get(namespace) ?? [];
    const last = batches.at(-1);
    if (last && last.length < TARGETS_PER_OPERATION) last.push(target);
    else batches.push([target]);
    byNamespace.set(namespace, batches);
  }
  if (byNamespace.size === 0) session.terminal.say('No claim matches.');
  const jobs: Job[] = [];
  for (const [namespace, batches] of byNamespace) {
    jobs.push(
      ...(await jobsFor(
        session,
        namespace,
        batches.map((targets) => ({ command: 'retain', targets, goal })),
        options,
      )),
    );
  }
  return carryOut(session, jobs, options);
}
