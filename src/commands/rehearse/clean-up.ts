// The step of a rehearsal that runs `cleanup`, for the application's claim alone.
import { listJournals } from '../../engine/journal/read.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { until, type Wait } from '../../kube/client/until.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { isJournalOf } from '../../storage/stamp.ts';
import { leftoversIn } from '../cleanup/leftovers.ts';
import { cleanupOperation } from '../cleanup/operation.ts';
import { readSurvey } from '../cleanup/survey.ts';
import type { Anchor } from './anchor.ts';
import { Fault } from './application.ts';
import { isClaimName, isOwn, type Scope } from './marks.ts';
import type { Operations } from './operations.ts';
import { type Outcome, outcomeOf } from './rows.ts';

type Limits = Pick<Wait, 'timeoutMs' | 'signal'>;

async function othersCleanups(cluster: Cluster, scope: Scope): Promise<ConfigMap[]> {
  const journals = await listJournals(cluster, scope.namespace);
  return journals.filter(
    (one) => isJournalOf(one.metadata.name, ref('Namespace', scope.namespace)) && !isOwn(one, scope),
  );
}

/** A namespace has one clean-up at a time. Resolves to the journals of the others, once none of them runs. */
async function awaitTurn(cluster: Cluster, scope: Scope, limits: Limits): Promise<ConfigMap[]> {
  const isRunning = (journal: ConfigMap | undefined): boolean =>
    !!journal && summarizeOperation(journal).status === 'running';
  const others = await othersCleanups(cluster, scope);
  const running = others.find(isRunning);
  if (!running) return others;
  const journals = cluster.informer('ConfigMap', scope.namespace);
  journals.refresh();
  const outstanding = (): string | undefined =>
    isRunning(journals.find(running.metadata.name))
      ? `the clean-up ${kindName(running)} is running`
      : undefined;
  await until({ ...limits, informers: [journals], outstanding });
  return awaitTurn(cluster, scope, limits);
}

/** `cleanup` keeps a retired volume for as long as it is attached. */
async function awaitRetired(cluster: Cluster, scope: Scope, claim: string, limits: Limits): Promise<void> {
  const current = (await cluster.get(ref('PersistentVolumeClaim', claim, scope.namespace)))?.spec.volumeName;
  const volumes = cluster.informer('PersistentVolume');
  const attachments = cluster.informer('VolumeAttachment');
  const outstanding = (): string | undefined => {
    const attached = attachments.items.map(({ spec }) => spec.source.persistentVolumeName);
    const busy = volumes.items.find(
      ({ metadata: { name }, spec: { claimRef } }) =>
        claimRef?.namespace === scope.namespace &&
        isClaimName(claimRef.name ?? '', scope) &&
        name !== current &&
        attached.includes(name),
    );
    return busy && `${kindName(busy)} is still attached`;
  };
  await until({ ...limits, informers: [volumes, attachments], outstanding });
}

export async function cleanUp(
  context: { cluster: Cluster; anchor: Anchor; operations: Operations; limits: Limits },
  claim: string,
): Promise<Outcome> {
  const { cluster, anchor, operations, limits } = context;
  const { scope } = anchor;
  await awaitRetired(cluster, scope, claim, limits);
  const others = await awaitTurn(cluster, scope, limits);
  if (others.some((one) => summarizeOperation(one).status === 'stopped'))
    return {
      result: 'not-tried',
      reason: 'The namespace has a clean-up of someone else that is not finished.',
    };
  const targets = [ref('PersistentVolumeClaim', claim, scope.namespace)];
  const wanted = { olderThanMs: 0, targets, only: targets.map(kindName).join() };
  const { leftovers, kept } = leftoversIn(await readSurvey(cluster, scope.namespace), wanted);
  const request = leftovers[0]?.request;
  if (!request?.volumes.length)
    return {
      result: 'failed',
      reason: 'It would delete no volume.',
      message: kept.map(({ volume, why }) => `pv/${volume} is kept: ${why}.`).join(' '),
    };
  for (const { name, keepsFolder } of request.volumes) if (keepsFolder) anchor.keptFolders.add(name);
  const attempt = await operations.begin(cleanupOperation, request);
  const isNew = ({ metadata }: ConfigMap): boolean =>
    !others.some((old) => old.metadata.uid === metadata.uid);
  // Another clean-up has begun at the same moment, and has won.
  if (!attempt.journal && (await othersCleanups(cluster, scope)).some(isNew)) return cleanUp(context, claim);
  const outcome = outcomeOf(attempt);
  if (outcome.result !== 'works') return outcome;
  for (const { name } of request.volumes)
    if (await cluster.get(ref('PersistentVolume', name))) throw new Fault(`It did not delete pv/${name}.`);
  return outcome;
}
