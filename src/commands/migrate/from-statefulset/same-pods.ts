import type { Draft } from '../draft.ts';
import { markedForSource } from '../marks.ts';
import { createFirst } from '../new-version.ts';
import { adviseRedefinition } from '../parking-notes.ts';
import type { MigrateRequest } from '../request.ts';
import { type ClusterState, volumeOf } from '../../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../../kube/objects/kinds.ts';
import {
  claimTemplatesOf,
  haveSamePods,
  immutableChanges,
  type ImmutableField,
  templateNamesOf,
} from '../../../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../../../kube/objects/types.ts';
import { isAllReady, isRollingOut, isRunning } from '../../../kube/objects/workloads.ts';
import { error, type Finding, warning } from '../../../lib/findings.ts';
import { sameJson } from '../../../lib/json.ts';
import { autoscalersOf, pauseKeda } from '../../../planning/autoscalers.ts';
import { PlanBuilder } from '../../../planning/builder.ts';
import { finishRolloutFirst, workloadCanBeStopped } from '../../../planning/checks/workload.ts';
import { replaceClaimTemplates } from '../../../planning/claim-templates.ts';
import { takeSnapshots } from '../../../planning/snapshots.ts';

// A StatefulSet that keeps its name and claims is deleted and recreated while its pods keep running.

/** Whether the StatefulSet can adopt the old pods, and replace them one by one if their template changes. */
export function canKeepPods(original: StatefulSet, replacement: StatefulSet): boolean {
  if (haveSamePods(original, replacement)) return true;
  // The controller cannot give a pod another claim, and replicas under two selectors or DNS names may not find each other.
  const fields = immutableChanges(original, replacement);
  return (
    sameJson(templateNamesOf(original).sort(), templateNamesOf(replacement).sort()) &&
    !fields.includes('selector') &&
    !fields.includes('serviceName')
  );
}

/**
 * Whether the migration rolls out the new pod template. If the controller would not replace every pod by itself, the
 * template is left to the upgrade.
 */
export function rollsOut(original: StatefulSet, replacement: StatefulSet): boolean {
  const replacesAll = ({ spec: { updateStrategy } }: StatefulSet): boolean =>
    updateStrategy?.type !== 'OnDelete' && !updateStrategy?.rollingUpdate?.partition;
  return (
    !haveSamePods(original, replacement) &&
    [original, replacement].every(replacesAll) &&
    isRunning(original) &&
    isAllReady(original)
  );
}

function checkRecreation(state: ClusterState, original: StatefulSet, fields: ImmutableField[]): Finding[] {
  const object = kindName(original);
  const findings = workloadCanBeStopped(state, original, []);
  if (isRollingOut(original)) {
    const message =
      'Not every pod has its latest template, so some would restart once it has been created again.';
    findings.push(error('rollout-unfinished', object, message, finishRolloutFirst(original)));
  }
  if (fields.includes('serviceName')) {
    const message = `Each pod keeps its DNS name under service/${original.spec.serviceName} until it restarts.`;
    findings.push(warning('hostname', object, message, 'Keep that Service until then.'));
  }
  return findings;
}

/** Changes only the immutable fields. `rolledTo` are the keys of the manifests that a rollout reads afterwards. */
export function recreateAroundPods(
  builder: PlanBuilder,
  state: ClusterState,
  original: StatefulSet,
  draft: Draft,
  { request, rolledTo }: { request: MigrateRequest; rolledTo?: string[] },
): void {
  const replacement = draft.replacement as StatefulSet;
  const fields = immutableChanges(original, replacement);
  builder.findings.push(...checkRecreation(state, original, fields));
  pauseKeda(builder, autoscalersOf(state, original));
  if (draft.service)
    createFirst(builder, original, [markedForSource(draft.service, original, state, !request.fromManifests)]);
  const volumes = draft.claims.flatMap(({ claim }) => {
    const volume = volumeOf(state, claim);
    return volume ? { claim, volume } : [];
  });
  takeSnapshots(builder, state, { className: request.snapshot, stage: 'prepare', inUse: true, of: volumes });
  const adoption = {
    action: 'await-adoption',
    statefulSet: refOf<'StatefulSet'>(original),
    awaitReady: isAllReady(original),
  } as const;
  const templates = claimTemplatesOf(fields.includes('volumeClaimTemplates') ? replacement : original);
  replaceClaimTemplates(builder, state, original, {
    templates,
    changes: { fields, of: replacement },
    rolledTo,
  });
  builder.add('cleanup', adoption, { last: true });
  builder.addRollback('cleanup', { ...adoption, awaitReady: false }, { since: 'swap' });
  adviseRedefinition(builder, state, original, fields);
}
