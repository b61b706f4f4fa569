import { finishCommand, NOT_ALONE } from '../../engine/plan/advice.ts';
import type { Plan, Stage } from '../../engine/plan/plan.ts';
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, type Ref } from '../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../kube/objects/names.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import { immutableChanges } from '../../kube/objects/statefulsets.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import type { Finding } from '../../lib/findings.ts';
import { retarget } from '../../planning/autoscalers.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { noSpareVolume } from '../../planning/checks/spare-volumes.ts';
import { addDowntime } from '../../planning/downtime.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { keepFromOwners, noteRetained, protectClaim, staysRetained } from '../../planning/protect.ts';
import { transferToNewClaim, transferDeletingOldClaim } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import { cloneOf } from '../../storage/manifests/claims.ts';
import { migratedFrom } from '../../storage/migrated.ts';
import { originalPolicy } from '../../storage/protection.ts';
import { checkMigration, migratedAsAsked } from './checks.ts';
import { switchSettings } from './dependencies.ts';
import { planLeftClaims } from './from-statefulset/left-claims.ts';
import { describeMigration, draftOf, type Migration } from './migration.ts';
import { createDependencies, createFirst } from './new-version.ts';
import { adviseRedefinition, explainParking } from './parking-notes.ts';
import {
  createReplacement,
  deleteOriginal,
  handOverDependents,
  recreateOnRollback,
} from './replace-workload.ts';
import { type MigrateRequest, subjectOf } from './request.ts';
import { otherClaimsSurvive, stillToMigrate } from './rest-of-release.ts';
import { replaceServices } from './services.ts';
import { leftItsClaims, namesRelease, upgradeCameFirst } from './source-checks.ts';
import { checkStorage } from './storage-checks.ts';
import { needsNoStop, changeWithoutStop } from './without-stop.ts';
import { bindsLate } from '../../planning/topology.ts';

/**
 * Whether the claims stay protected after a rollback, because the source may still delete them:
 * - A rollback ends by unpausing GitOps. If Git has the StatefulSet by then, the sync prunes the old claim.
 * - Another workload of the Helm release may still be waiting for the upgrade, which deletes the old claim too.
 */
function staysProtected({ sources, sharesUpgrade }: Migration): boolean {
  return sharesUpgrade || sources.some(({ kind }) => kind !== 'Helm');
}

function protectClaims(builder: PlanBuilder, state: ClusterState, migration: Migration): void {
  const permanent = staysProtected(migration);
  for (const { claim } of migration.transfers) protectClaim(builder, state, claim, { permanent });
  for (const claim of migration.leftBehind) keepFromOwners(builder, state, claim);
  if (permanent) builder.undoWarnings.push(staysRetained(migration.original));
}

/**
 * Adds the steps that give each volume its new claim. Returns the deletions of old claims that can wait until the
 * end.
 */
function moveVolumes(builder: PlanBuilder, { transfers, shortfall }: Migration): Step[] {
  return transfers.flatMap(({ claim, volume, successor, isAdopted }) => {
    if (!successor) return [];
    const transfer = { volume, from: claim, to: successor, isAdopted };
    if (!shortfall) return [transferToNewClaim(builder, transfer)];
    transferDeletingOldClaim(builder, transfer);
    return [];
  });
}

function cloneForOtherReplicas(
  builder: PlanBuilder,
  state: ClusterState,
  { transfers, replacement }: Migration,
  stage: Stage,
): void {
  for (const { claim, volume, template, successor = claim } of transfers) {
    // Select a node for a WaitForFirstConsumer class. Otherwise the clone would only be made after the first replica
    // has begun to write.
    const waits = bindsLate(named(state, 'StorageClass', volume.spec.storageClassName));
    const node = waits
      ? all(state, 'Node').find((one) => !one.spec.unschedulable && matchesNodeAffinity(one, volume))
      : undefined;
    for (let ordinal = 1; template && ordinal < (replacement.spec.replicas ?? 1); ordinal++) {
      const name = ordinalClaimName(template, replacement.metadata.name, ordinal);
      const clone = cloneOf(successor, volume, name, node?.metadata.name);
      const remark = `as a clone of ${kindName(successor)}`;
      builder.findings.push(...noSpareVolume(state, clone));
      builder.add(stage, builder.manifest(clone, { awaitBound: true, remark }).create);
      builder.addRollback('cleanup', { action: 'return-spare', claim: refOf(clone) }, { since: stage });
    }
  }
}

function settlePolicies(builder: PlanBuilder, migration: Migration): void {
  const { original, replacement, transfers, request } = migration;
  for (const { claim, volume, successor = claim } of transfers) {
    const policy = request.restoreReclaimPolicy ? policyOf(volume) : 'Retain';
    if (policy !== 'Retain') {
      const restore = { volume: volume.metadata.name, policy, original: originalPolicy(volume) };
      builder.add('cleanup', { action: 'set-policy', ...restore }, { last: true });
    }
    const before = mountOf(volume, claim, original);
    builder.mounts.push({
      before,
      undone: staysProtected(migration) ? { ...before, policy: 'Retain' } : undefined,
      after: { ...mountOf(volume, successor, replacement), policy },
    });
  }
  if (builder.mounts.some(({ before, after }) => before.policy !== after.policy))
    noteRetained(builder, replacement);
}

function addMigrationSteps(builder: PlanBuilder, state: ClusterState, migration: Migration): void {
  const { original, replacement, service, transfers, sources, autoscalers, request, shortfall, inPlace } =
    migration;
  const releaseAt = shortfall ? 'swap' : 'stop';
  const claims = transfers.map(({ claim }) => claim);
  const after = transfers.map(({ claim, successor = claim, volume }) => ({ claim: successor, volume }));
  const claimDeletions: Step[] = [];
  const { reconcilers } = addDowntime(builder, state, {
    workloads: [original],
    replacement,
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
      recreateOnRollback(builder, migration);
      claimDeletions.push(...moveVolumes(builder, migration));
      createDependencies(builder, original, migration.dependencies);
      createFirst(builder, original, service ? [service] : []);
      createReplacement(builder, migration);
      switchSettings(builder, migration.dependencies, 'stop');
      replaceServices(builder, state, original, migration.dependencies.replacedServices);
    },
  });
  if (request.otherReplicas === 'clone') cloneForOtherReplicas(builder, state, migration, releaseAt);
  if (!inPlace) retarget(builder, autoscalers, original, replacement);
  handOverDependents(builder, state, migration);
  deleteOriginal(builder, migration, reconcilers, claimDeletions);
  if (inPlace) adviseRedefinition(builder, state, original, immutableChanges(original, replacement));
  else explainParking(builder, migration, reconcilers);
  settlePolicies(builder, migration);
}

function whyMissing(state: ClusterState, subject: Ref): Finding[] {
  const checks = subject.kind === 'Deployment' ? [namesRelease, upgradeCameFirst] : [leftItsClaims];
  const causes = checks.map((check) => check(state, subject.name));
  return causes.find(({ length }) => length > 0) ?? notFound(state, subject);
}

export function planMigrate(state: ClusterState, request: MigrateRequest, inputs: PlanInputs = {}): Plan {
  const subject = subjectOf(request, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  if (request.replace) return planLeftClaims(builder, state, request);
  const title = `Migrate ${kindName(subject)}`;
  const original = named(state, subject.kind, subject.name);
  const isGoneOrParked =
    !original || original.metadata.deletionTimestamp || isParked(original.spec.template.spec);
  const successor = isGoneOrParked ? migratedFrom(state, subject) : undefined;
  if (successor) {
    builder.findings.push(...migratedAsAsked(subject, successor, request));
    // Check again, although the workload is already migrated: the upgrade is still to come, and the rest of the Helm
    // release may have changed since the migration.
    if (original) builder.findings.push(...otherClaimsSurvive(state, original, request, inputs));
    builder.notes.push(`${kindName(subject)} has been migrated to ${kindName(successor)}.`);
    if (original)
      builder.notes.push('It stays parked until its source has changed. Then:', finishCommand(builder));
    return builder.build(title);
  }
  if (!original) {
    builder.findings.push(...whyMissing(state, subject));
    return builder.build(title);
  }
  const draft = draftOf(state, original, request, inputs);
  const others = stillToMigrate(state, original, inputs).map(kindName);
  builder.findings.push(...otherClaimsSurvive(state, original, request, inputs));
  if (others.length > 0) builder.notes.push(`${NOT_ALONE} ${others.join(', ')}.`);
  const { manifests } = inputs;
  if (manifests) builder.findings.push(...checkStorage(state, draft, manifests));
  if (needsNoStop(original, draft)) {
    changeWithoutStop(builder, state, original, draft, { request, manifests });
    return builder.build(`${title} to its new definition`);
  }
  const migration = describeMigration(state, original, draft, request, inputs);
  builder.findings.push(...migration.findings, ...checkMigration(state, migration));
  addMigrationSteps(builder, state, migration);
  return builder.build(
    `${title} to ${migration.inPlace ? 'its new definition' : kindName(migration.replacement)}`,
  );
}
