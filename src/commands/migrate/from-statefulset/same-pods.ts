import { workloadCanBeStopped } from '../../../planning/checks/workload.ts';
import { type ClusterState, volumeOf } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf, sameRef } from '../../../kube/objects/kinds.ts';
import {
  claimTemplatesOf,
  haveSamePods,
  immutableChanges,
  type ImmutableField,
} from '../../../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../../../kube/objects/types.ts';
import { isAllReady, isRollingOut } from '../../../kube/objects/workloads.ts';
import { error, type Finding, warning } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { autoscalersOf, pauseKeda } from '../../../planning/autoscalers.ts';
import { PlanBuilder } from '../../../planning/builder.ts';
import { replaceClaimTemplates } from '../../../planning/claim-templates.ts';
import { pauseSources } from '../../../planning/pause.ts';
import { takeSnapshots } from '../../../planning/snapshots.ts';
import { templatesDiffer } from '../changes.ts';
import type { Draft } from '../draft.ts';
import { markedForSource } from '../marks.ts';
import { adviseRedefinition } from '../parking-notes.ts';
import { createFirst } from '../replace-workload.ts';
import type { MigrateRequest } from '../request.ts';

// If a StatefulSet keeps its name, pod template and claims, it is deleted and recreated while its pods keep running.

function keepsClaims(original: StatefulSet, { replacement, claims }: Draft): boolean {
  return (
    sameRef(refOf(original), refOf(replacement)) &&
    claims.every(({ claim, newName }) => claim.metadata.name === newName)
  );
}

/**
 * Whether the migration can leave the pods running. A new pod template needs no stop if no immutable field changes
 * with it, because an ordinary rollout handles that.
 */
export function keepsPods(original: StatefulSet, draft: Draft): boolean {
  const replacement = draft.replacement as StatefulSet;
  return (
    keepsClaims(original, draft) &&
    (haveSamePods(original, replacement) || immutableChanges(original, replacement).length === 0)
  );
}

function checkRecreation(
  state: ClusterState,
  original: StatefulSet,
  draft: Draft,
  fields: ImmutableField[],
): Finding[] {
  const object = kindName(original);
  const findings = [...workloadCanBeStopped(state, original, []), ...templatesDiffer(draft)];
  if (isRollingOut(original)) {
    const message =
      'Not every pod has its latest template, so some would restart once it has been created again.';
    findings.push(
      error('rollout-unfinished', object, message, [
        'Finish or undo the rollout first:',
        shell`kubectl rollout status ${kubectlArgs(original)}`,
      ]),
    );
  }
  if (fields.includes('serviceName')) {
    const message = `Each pod keeps its DNS name under service/${original.spec.serviceName} until it restarts.`;
    findings.push(warning('hostname', object, message, 'Keep that Service until then.'));
  }
  return findings;
}

/** Changes only the immutable fields. The rest is left to an ordinary upgrade or sync, which then succeeds. */
export function recreateAroundPods(
  builder: PlanBuilder,
  state: ClusterState,
  original: StatefulSet,
  draft: Draft,
  request: MigrateRequest,
): void {
  const replacement = draft.replacement as StatefulSet;
  const object = kindName(original);
  const fields = immutableChanges(original, replacement);
  if (fields.length === 0) {
    builder.findings.push(...draft.findings.filter(({ severity }) => severity === 'error'));
    builder.notes.push(
      request.fromManifests
        ? `The manifests change no claim and no immutable field of ${object}, so an ordinary apply or upgrade works.`
        : `${object} is like that already.`,
    );
    return;
  }
  builder.findings.push(...draft.findings, ...checkRecreation(state, original, draft, fields));
  pauseSources(builder, state, [original], { resumeAt: 'finish', sourcePaused: request.sourcePaused });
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
  replaceClaimTemplates(builder, state, original, { templates, changes: { fields, of: replacement } });
  builder.add('cleanup', adoption, { last: true });
  builder.addRollback('cleanup', { ...adoption, awaitReady: false }, { since: 'swap' });
  adviseRedefinition(builder, state, original, fields);
  builder.notes.push('No pod has been restarted.');
}
