import type { PodSpec } from '../../../src/kube/objects/types.ts';
import { persist } from '../api/reconcile.ts';
import type { PodRun } from './pod-run.ts';

interface Need {
  kind: 'ConfigMap' | 'Secret';
  name?: string;
  key?: string;
  optional?: boolean;
}

const RETRY_MS = 1000;

const need = (kind: Need['kind'], source: Omit<Need, 'kind'> | undefined): Need[] =>
  source && !source.optional ? [{ ...source, kind }] : [];

function volumeNeeds({ volumes = [] }: PodSpec): Need[] {
  // The admission plugin adds this volume to every pod; its ConfigMap is in every namespace.
  const own = volumes.filter(({ name }) => !name.startsWith('kube-api-access-'));
  return own.flatMap(({ configMap, secret, projected }) => [
    ...need('ConfigMap', configMap),
    ...need('Secret', secret && { name: secret.secretName, optional: secret.optional }),
    ...(projected?.sources ?? []).flatMap((one) => [
      ...need('ConfigMap', one.configMap),
      ...need('Secret', one.secret),
    ]),
  ]);
}

function environmentNeeds({ containers, initContainers = [] }: PodSpec): Need[] {
  return [...initContainers, ...containers].flatMap(({ env = [], envFrom = [] }) => [
    ...envFrom.flatMap((one) => [...need('ConfigMap', one.configMapRef), ...need('Secret', one.secretRef)]),
    ...env.flatMap(({ valueFrom }) => [
      ...need('ConfigMap', valueFrom?.configMapKeyRef),
      ...need('Secret', valueFrom?.secretKeyRef),
    ]),
  ]);
}

async function awaitNeed(run: PodRun, { kind, name, key }: Need, complain: (problem: string) => unknown) {
  const { world } = run.machine;
  let lastProblem;
  while (!run.mustEnd) {
    const found = await persist(world, () => world.api.in(run.pod.metadata.namespace).find(kind, `${name}`));
    if (found && (!key || found.data?.[key] !== undefined)) return;
    const problem = found
      ? `couldn't find key ${key} in ${kind} ${name}`
      : `${kind.toLowerCase()} "${name}" not found`;
    if (problem !== lastProblem) await complain(problem);
    lastProblem = problem;
    await run.until(() => false, RETRY_MS);
  }
}

/** Holds a pod back for as long as a ConfigMap or Secret that it requires is missing. */
export async function awaitConfiguration(run: PodRun): Promise<void> {
  for (const one of volumeNeeds(run.pod.spec)) {
    await awaitNeed(run, one, (problem) => run.warn('FailedMount', `MountVolume.SetUp failed: ${problem}`));
  }
  for (const one of environmentNeeds(run.pod.spec)) {
    await awaitNeed(run, one, (message) => {
      run.warn('Failed', `Error: ${message}`);
      return run.report({ is: 'waiting', reason: 'CreateContainerConfigError', message });
    });
  }
  await run.machine.notices();
}
