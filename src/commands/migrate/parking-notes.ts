import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { claimTemplatesOf, isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Workload } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { warning } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import { isPausedByHand, nameSource } from '../../storage/owners/marks.ts';
import { recordToJoin } from '../../storage/owners/pause.ts';
import type { Migration } from './migration.ts';
import { conversionArgs } from './request.ts';
import { finishCommand } from '../../engine/plan/advice.ts';

/** Whether the pod mounts the claim by name. Only such claims are in a source; those of a claim template are not. */
function usesClaimByName(workload: Workload, { metadata }: Claim): boolean {
  return claimsOf(podSpecOf(workload)).includes(metadata.name);
}

function whatToChange(migration: Migration, source: string): Advice[] {
  const { original, replacement, service, transfers, sources, autoscalers, request } = migration;
  const list = (objects: (KubeObject | undefined)[]): string =>
    objects.flatMap((object) => (object ? kindName(object) : [])).join(' and ');
  const old = list([
    original,
    ...transfers.map(({ claim, successor }) =>
      usesClaimByName(original, claim) ? successor && claim : undefined,
    ),
  ]);
  const retargeted = autoscalers.length > 0 ? `, and ${list(autoscalers)} pointed at it` : '';
  const fresh = transfers.map(({ successor }) =>
    successor && usesClaimByName(replacement, successor) ? successor : undefined,
  );
  const change = `${list([replacement, service, ...fresh])} in place of ${old}${retargeted}`;
  if (sources.some(isPausedByHand)) return [`Next: in ${source}, put ${change}, and unpause it.`];
  if (sources.at(-1)?.kind === 'Helm') return [`Next: upgrade ${source} to a chart with ${change}.`];
  if (sources.some(({ kind }) => kind === 'Helm'))
    return [`Next: in the repository of ${source}, switch to a chart with ${change}, and push.`];
  const convert = shell`kubectl storage convert -f DIR --in-place --deployment ${original.metadata.name} ${conversionArgs(request)}`;
  const commit = `Next: in the repository of ${source}, put ${change}, and push.`;
  return request.fromManifests || isStatefulSet(original)
    ? [commit]
    : [`${commit} This rewrites plain manifests:`, convert];
}

/** The live claim has fields, such as a default class, that its manifest may lack. */
function templatesToMatch({ replacement, request }: Migration): Advice[] {
  if (request.fromManifests || claimTemplatesOf(replacement).length === 0) return [];
  return [
    'Claim templates cannot be changed, so the new manifest must have exactly these:',
    shell`kubectl get ${kubectlArgs(replacement)} -o ${'jsonpath={.spec.volumeClaimTemplates}'}`,
  ];
}

/** If the original has a source, tells the user what to change there before running `finish`. */
export function explainParking(builder: PlanBuilder, migration: Migration, reconcilers: KubeObject[]): void {
  const { original, sources } = migration;
  const source = sources.at(-1);
  if (!source) return;
  const paused = reconcilers
    .filter((one) => recordToJoin(one))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  builder.notes.push(
    ...whatToChange(migration, nameSource(source)),
    ...templatesToMatch(migration),
    `Then, to remove what is parked${paused.length > 0 ? ` and unpause ${paused.join(' and ')}` : ''}:`,
    finishCommand(builder),
  );
  const message = `If ${nameSource(source)} already has the ${isStatefulSet(original) || original.kind === migration.replacement.kind ? 'new ' : ''}${migration.replacement.kind}, its next sync or upgrade brings it back, on an empty claim.`;
  const fix =
    source.kind === 'Helm' ? 'Afterwards, upgrade the release to the old chart.' : 'Revert the commit first.';
  builder.undoWarnings.push(warning('source-changed', kindName(original), message, fix));
}

/**
 * Advises a source change for a workload that keeps its name. Nothing needs to be parked: Kubernetes rejects an apply
 * with the old values of immutable fields, and a pod cannot mount an old claim that is Lost.
 */
export function adviseRedefinition(
  builder: PlanBuilder,
  state: ClusterState,
  original: Workload,
  fields: string[],
): void {
  const what = `the new ${fields.join(', ') || 'claim names'} of ${kindName(original)}`;
  adviseSourceChange(builder, outermostSources(state, [original]), {
    instruction: `put ${what}`,
    change: what,
    otherwise:
      fields.length > 0
        ? `fails; one that forces replacement brings the old ${original.kind} back`
        : `points it at the old claims, on which no pod can start`,
  });
}
