// A workload that an operator owns is changed while the operator is paused, which lasts until its resource agrees.
import { type ClusterState, all, volumeOf } from '../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, kubectlArgs } from '../kube/objects/kinds.ts';
import { quantity } from '../kube/objects/quantity.ts';
import { claimTemplateNamed } from '../kube/objects/statefulsets.ts';
import type { Workload, ClaimTemplate, Custom, StatefulSet, Volume } from '../kube/objects/types.ts';
import { classOfClaim, requestOf, templateClaims, policyOf } from '../kube/objects/volumes.ts';
import { error, type Finding, warning, asWarning } from '../lib/findings.ts';
import { sameJson } from '../lib/json.ts';
import { shell } from '../lib/shell.ts';
import { withClaimTemplates } from '../storage/manifests/statefulsets.ts';
import { nameSource } from '../storage/owners/marks.ts';
import {
  operatingOwnerOf,
  operatorFor,
  sizeFieldOf,
  templatesOnlyGrow,
  settingsToChange,
  settingsInWords,
} from '../storage/owners/operators.ts';
import { isReconciler, recordToJoin } from '../storage/owners/pause.ts';
import { PlanBuilder } from './builder.ts';
import {
  operatorResourceOf,
  cannotPauseOperator,
  howToChangeOwner,
  shardsLeftBehind,
  templateShared,
} from './checks/operators.ts';
import { pauseSources, pauseUntil } from './pause.ts';
import { keepClaimsUntilFinish, protectionSteps } from './retention.ts';
import { adviseFinishAtEnd, outermostSources } from './source-change.ts';

/** Pauses the workload's operator, after the Argo CD or Flux that manages the operator's resource. Safe to repeat. */
export function pauseOperator(builder: PlanBuilder, state: ClusterState, workload: Workload): void {
  const owner = operatingOwnerOf(workload);
  if (!owner) return;
  const sourcePaused = builder.request.sourcePaused === true;
  const resource = operatorResourceOf(state, workload);
  if (resource) {
    pauseSources(builder, state, [resource], { resumeAt: 'cleanup', sourcePaused });
    return pauseUntil(builder, resource, 'cleanup');
  }
  if (!sourcePaused) return void builder.findings.push(cannotPauseOperator(workload, owner));
  const name = kindName(owner);
  builder.findings.push(
    warning('source-paused', name, 'You vouch that its operator is paused. Unpausing it is left to you.'),
  );
  builder.undoWarnings.push(
    warning('source-paused', name, 'Its operator would undo the rollback.', 'Go on only if it is paused.'),
  );
}

function isOnlyGrown(before: ClaimTemplate | undefined, after: ClaimTemplate): boolean {
  const fixed = (one: ClaimTemplate): unknown[] => [
    classOfClaim(one),
    one.spec?.accessModes,
    one.spec?.volumeAttributesClassName,
  ];
  return (
    before !== undefined &&
    sameJson(fixed(before), fixed(after)) &&
    quantity(requestOf(after)) >= quantity(requestOf(before))
  );
}

/** Refuses a change of claim templates that the operator's resource cannot be given. */
function ownerCanFollow(resource: Custom, statefulSet: StatefulSet, changed: ClaimTemplate[]): Finding[] {
  const product = operatorFor(resource)?.product;
  const refuse = (message: string, fix: string): Finding[] => [
    error('controller-owned', kindName(statefulSet), message, fix),
  ];
  const fix = 'Name its claims instead, as pvc/NAME, which leaves the template as it is.';
  if (changed.some((template) => !sizeFieldOf(resource, statefulSet.metadata.name, template)))
    return refuse(
      `${kindName(resource)} does not describe its claim template, so ${product} would undo the change.`,
      fix,
    );
  const grows = changed.every((one) => isOnlyGrown(claimTemplateNamed(statefulSet, one.metadata?.name), one));
  return grows || !templatesOnlyGrow(statefulSet)
    ? []
    : refuse(
        `${product} accepts no change of a claim template but a larger size.`,
        `Add members with the new storage to ${kindName(resource)}, and remove the old ones once the data has moved.`,
      );
}

function keepPausedUntilFinish(builder: PlanBuilder, resource: Custom, statefulSet: StatefulSet): void {
  const object = refOf(resource);
  const own = builder.unpauses.find((step) => sameRef(step.object, object));
  if (!own) return void builder.notes.push(`Unpause ${kindName(resource)} only after that.`);
  for (const step of builder.unpauses) if (isReconciler(step.object)) step.stage = 'finish';
  builder.add('finish', { action: 'await-owner', object, statefulSet: refOf(statefulSet) }, { last: true });
  builder.unpauseLast(own);
  builder.reviseAtEnd(keepClaimsUntilFinish);
  adviseFinishAtEnd(builder);
}

/** An upgrade that changes the resource may also unpause it, before the other shards have had their turn. */
function protectShards(builder: PlanBuilder, state: ClusterState, shards: StatefulSet[]): void {
  for (const shard of shards.filter(losesClaimsIfDeleted)) {
    const { protect, unprotect } = protectionSteps(state, shard, new Set());
    if (protect) builder.add('prepare', protect);
    if (unprotect) builder.add('cleanup', unprotect);
  }
}

function losesClaimsIfDeleted({ spec }: StatefulSet): boolean {
  return spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete';
}

function adviseOwnerChange(
  builder: PlanBuilder,
  state: ClusterState,
  resource: Custom,
  after: StatefulSet,
): void {
  const settings = settingsToChange(resource, after);
  const shards = shardsLeftBehind(state, resource, after);
  builder.findings.push(...shards.map((one) => asWarning(templateShared(resource, one))));
  if (settings.length === 0) return;
  const name = kindName(resource);
  const message = `Its operator would undo the change, so it must stay paused until you ${settingsInWords(settings)}.`;
  builder.findings.push(warning('source-owned', name, message));
  builder.notes.push(...howToChangeOwner(state, resource, settings, shards));
  for (const source of outermostSources(state, [resource])) {
    const message = `${nameSource(source)} may have the new storage of ${name} by now.`;
    builder.undoWarnings.push(warning('source-changed', '', message, 'If so, change it back as well.'));
  }
  if (recordToJoin(resource)) protectShards(builder, state, shards);
  keepPausedUntilFinish(builder, resource, after);
}

function describeTemplate(template: ClaimTemplate): string {
  const { accessModes = [], volumeAttributesClassName } = template.spec ?? {};
  const className = classOfClaim(template);
  const facts = [
    requestOf(template),
    className && `class ${className}`,
    ...accessModes,
    volumeAttributesClassName,
  ];
  return `${template.metadata?.name} (${facts.filter(Boolean).join(', ')})`;
}

/**
 * An operator that is unpaused too early, as an upgrade can do, may delete the StatefulSet to put its claim templates
 * back. If the claims would go with it, their volumes are left Retain.
 */
function retainAgainstOperator(builder: PlanBuilder, state: ClusterState, statefulSet: StatefulSet): void {
  if (!losesClaimsIfDeleted(statefulSet)) return;
  builder.atEnd(() => {
    const isLeft = (volume: Volume): boolean =>
      builder.mounts.some(
        ({ before, after }) => before.volume === kindName(volume) && after.volume !== before.volume,
      );
    const exposed = templateClaims(statefulSet, all(state, 'PersistentVolumeClaim'))
      .flatMap(({ claim }) => volumeOf(state, claim) ?? [])
      .filter((volume) => policyOf(volume) !== 'Retain' && !isLeft(volume));
    for (const volume of exposed) {
      const retain = { volume: volume.metadata.name, policy: 'Retain', original: policyOf(volume) } as const;
      builder.add('cleanup', { action: 'set-policy', ...retain }, { last: true });
    }
    if (exposed.length > 0)
      builder.notes.push(
        'The disks are left Retain, in case the operator deletes the StatefulSet and so its claims. Once it runs again, to restore their policy:',
        shell`kubectl storage retain --undo ${kubectlArgs(statefulSet)}`,
      );
  });
}

/** For a StatefulSet that is created again with these claim templates. */
export function haveOperatorFollow(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  templates: ClaimTemplate[],
): void {
  const owner = operatingOwnerOf(statefulSet);
  if (!owner) return;
  pauseOperator(builder, state, statefulSet);
  if (state.missingOwners?.includes(owner.uid)) {
    const message = `It would lose its owner when it is created again, since ${kindName(owner)} cannot be read or is being deleted.`;
    const fix = `Have someone run this who may get ${kindName(owner)}.`;
    builder.findings.push(error('controller-owned', kindName(statefulSet), message, fix));
  }
  const changed = templates.filter(
    (one) => !sameJson(one, claimTemplateNamed(statefulSet, one.metadata?.name)),
  );
  const resource = operatorResourceOf(state, statefulSet);
  if (changed.length === 0) return;
  if (resource) {
    builder.findings.push(...ownerCanFollow(resource, statefulSet, changed));
    adviseOwnerChange(builder, state, resource, withClaimTemplates(statefulSet, templates));
  } else
    builder.notes.push(
      `Next: make ${kindName(owner)} ask for the claim template ${changed.map(describeTemplate).join(' and ')}. Unpause its operator only after that.`,
    );
  retainAgainstOperator(builder, state, statefulSet);
}
