import { originalPolicy } from '../../bookkeeping/protection.ts';
import { wasMadeFor } from '../../bookkeeping/stamp.ts';
import { BACKUP_KINDS } from '../../checks/backups.ts';
import { notFound } from '../../checks/existence.ts';
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, refOf } from '../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../kube/objects/names.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { cloneOf } from '../../manifests/claims.ts';
import { warning } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { managerOf } from '../../owners/sources.ts';
import type { Plan, Stage } from '../../plan/plan.ts';
import { retarget } from '../../planning/autoscalers.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { addDowntime } from '../../planning/downtime.ts';
import type { PlanInputs, Planner } from '../../planning/planner.ts';
import { noteRetained, protectClaim } from '../../planning/protect.ts';
import { kindsToRead } from '../../planning/snapshots.ts';
import { transferToNewClaim, transferDeletingOldClaim } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import { checkMigration } from './checks.ts';
import { dependenciesToRead, switchWhileStopped } from './dependencies.ts';
import { describeMigration, type Migration } from './migration.ts';
import { explainParking } from './parking-notes.ts';
import { recoverMigration } from './recovery.ts';
import { handOverDependents, recreateOnRollback, deleteDeployment } from './replace-workload.ts';
import { migrateRequest, type MigrateRequest } from './request.ts';
import { namesRelease, upgradeCameFirst } from './source-checks.ts';

/** A rollback ends by unpausing, and if Git has the StatefulSet by then, the sync prunes the old claim. */
function staysProtected({ sources }: Migration): boolean {
  return sources.some(({ kind }) => kind !== 'Helm');
}

function protectClaims(builder: PlanBuilder, state: ClusterState, migration: Migration): void {
  const permanent = staysProtected(migration);
  for (const { claim } of migration.transfers) protectClaim(builder, state, claim, { permanent });
  if (!permanent) return;
  const message = 'Its data stays protected, in case a sync prunes the claim.';
  const undo = shell`kubectl storage retain --undo ${kubectlArgs(migration.deployment)}`;
  builder.undoWarnings.push(
    warning('stays-retained', kindName(migration.deployment), message, ['Once it is in sync:', undo]),
  );
}

/** Returns the steps that delete the old claims, for those that are left until the end. */
function moveVolumes(builder: PlanBuilder, { transfers, shortfall }: Migration): Step[] {
  return transfers.flatMap(({ claim, volume, successor }) => {
    if (!successor) return [];
    const transfer = { volume, from: claim, to: successor };
    if (!shortfall) return [transferToNewClaim(builder, transfer)];
    transferDeletingOldClaim(builder, transfer);
    return [];
  });
}

/** The StatefulSet is created with 0 replicas, since its controller would create any missing claim, empty. */
function createNew(builder: PlanBuilder, migration: Migration): void {
  const { deployment, statefulSet, service, dependencies, shortfall } = migration;
  const applyAs = managerOf(deployment);
  for (const object of [...dependencies.missing, ...(service ? [service] : [])]) {
    const { create, remove } = builder.manifest(object, { applyAs });
    builder.add('prepare', create);
    builder.addRollback('cleanup', remove);
  }
  const stopped = { ...statefulSet, spec: { ...statefulSet.spec, replicas: 0 } };
  const { create, remove } = builder.manifest(stopped, { applyAs, remark: 'with 0 replicas' });
  const workload = refOf<'StatefulSet'>(statefulSet);
  builder.add(shortfall ? 'swap' : 'prepare', create);
  builder.addRollback('prepare', { action: 'keep-claims', statefulSet: workload });
  builder.addRollback('stop', { action: 'stop', workload, disks: [] });
  builder.addRollback('stop', remove);
}

function cloneForOtherReplicas(
  builder: PlanBuilder,
  state: ClusterState,
  { transfers, statefulSet }: Migration,
  stage: Stage,
): void {
  for (const { claim, volume, template, successor = claim } of transfers) {
    // A class that waits for a pod would make the clone only after the first replica has begun to write.
    const waits =
      named(state, 'StorageClass', volume.spec.storageClassName)?.volumeBindingMode ===
      'WaitForFirstConsumer';
    const node = waits
      ? all(state, 'Node').find((one) => !one.spec.unschedulable && matchesNodeAffinity(one, volume))
      : undefined;
    for (let ordinal = 1; template && ordinal < (statefulSet.spec.replicas ?? 1); ordinal++) {
      const name = ordinalClaimName(template, statefulSet.metadata.name, ordinal);
      const clone = cloneOf(successor, volume, name, node?.metadata.name);
      const remark = `as a clone of ${kindName(successor)}`;
      builder.add(stage, builder.manifest(clone, { awaitBound: true, remark }).create);
    }
  }
}

function settlePolicies(builder: PlanBuilder, migration: Migration): void {
  const { deployment, statefulSet, transfers, request } = migration;
  for (const { claim, volume, successor = claim } of transfers) {
    const policy = request.restoreReclaimPolicy ? policyOf(volume) : 'Retain';
    if (policy !== 'Retain') {
      const restore = { volume: volume.metadata.name, policy, original: originalPolicy(volume) };
      builder.add('cleanup', { action: 'set-policy', ...restore }, { last: true });
    }
    const before = mountOf(volume, claim, deployment);
    builder.mounts.push({
      before,
      undone: staysProtected(migration) ? { ...before, policy: 'Retain' } : undefined,
      after: { ...mountOf(volume, successor, statefulSet), policy },
    });
  }
  if (builder.mounts.some(({ before, after }) => before.policy !== after.policy))
    noteRetained(builder, statefulSet);
}

function addMigrationSteps(builder: PlanBuilder, state: ClusterState, migration: Migration): void {
  const { deployment, statefulSet, transfers, sources, autoscalers, request, shortfall } = migration;
  const releaseAt = shortfall ? 'swap' : 'stop';
  const claims = transfers.map(({ claim }) => claim);
  const after = transfers.map(({ claim, successor = claim, volume }) => ({ claim: successor, volume }));
  const claimDeletions: Step[] = [];
  const { reconcilers } = addDowntime(builder, state, {
    workloads: [deployment],
    replacement: statefulSet,
    services: migration.dependencies.services.map(({ live }) => live),
    claims,
    volumes: transfers.map(({ volume }) => volume),
    disks: transfers.map(({ disk }) => disk),
    bindings: Object.fromEntries(
      after.map(({ claim, volume }) => [claim.metadata.name, volume.metadata.name]),
    ),
    resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
    releaseAt,
    snapshots: { className: request.snapshot, stage: releaseAt, of: after },
    beforeRelease() {
      protectClaims(builder, state, migration);
      recreateOnRollback(builder, deployment);
      claimDeletions.push(...moveVolumes(builder, migration));
      createNew(builder, migration);
      switchWhileStopped(builder, migration.dependencies);
    },
  });
  if (request.otherReplicas === 'clone') cloneForOtherReplicas(builder, state, migration, releaseAt);
  retarget(builder, autoscalers, deployment, statefulSet);
  handOverDependents(builder, state, deployment, statefulSet, claims);
  deleteDeployment(builder, migration, reconcilers, claimDeletions);
  explainParking(builder, migration, reconcilers);
  settlePolicies(builder, migration);
}

function planMigrate(state: ClusterState, request: MigrateRequest, inputs: PlanInputs = {}): Plan {
  const subject = ref('Deployment', request.deployment, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const deployment = named(state, 'Deployment', subject.name);
  const isGoneOrParked =
    !deployment || deployment.metadata.deletionTimestamp || isParked(deployment.spec.template.spec);
  const successor = isGoneOrParked
    ? all(state, 'StatefulSet').find((statefulSet) => wasMadeFor(statefulSet, subject))
    : undefined;
  if (successor) {
    builder.notes.push(`${kindName(subject)} has been migrated to ${kindName(successor)}.`);
    if (deployment)
      builder.notes.push(
        'It stays parked until its source has changed. Then:',
        shell`kubectl storage finish ${kindName(subject)} -n ${state.namespace}`,
      );
  } else if (!deployment) {
    const causes = [namesRelease, upgradeCameFirst].map((check) => check(state, subject.name));
    builder.findings.push(...(causes.find(({ length }) => length > 0) ?? notFound(state, subject)));
  } else {
    const migration = describeMigration(state, deployment, request, inputs);
    builder.findings.push(...migration.findings, ...checkMigration(state, migration));
    addMigrationSteps(builder, state, migration);
    return builder.build(`Migrate ${kindName(subject)} to ${kindName(migration.statefulSet)}`);
  }
  return builder.build(`Migrate ${kindName(subject)}`);
}

export const migratePlanner: Planner<MigrateRequest> = {
  request: migrateRequest,
  kinds: (request) => [...kindsToRead(request), ...BACKUP_KINDS],
  subject: ({ deployment }, namespace) => ref('Deployment', deployment, namespace),
  targets: ({ deployment }, namespace) => [ref('Deployment', deployment, namespace)],
  readsWhole: ({ manifests = [] }, namespace) => dependenciesToRead(manifests, namespace),
  recoverWorkloads: recoverMigration,
  plan: planMigrate,
};
