import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED } from '../../kube/objects/metadata.ts';
import type { KubeObject, Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf, creatorsOf, reconcilerOf } from '../../storage/owners/sources.ts';
import { listAt, parseJson, valueAt } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';

const SOURCE_MANAGER = /^(helm|helm-controller|kustomize-controller|flux-operator|argocd.*)$/;
/** Terraform's provider writes as `Terraform` or `HashiCorp`, depending on the resource. */
const APPLIERS = { Terraform: /^(terraform|hashicorp)/i, Pulumi: /^pulumi/ };

function sourceSetsClaimRef({ metadata }: Volume): boolean {
  const applied = valueAt(parseJson(metadata.annotations?.[LAST_APPLIED]), ['spec', 'claimRef']);
  const managed = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) =>
      SOURCE_MANAGER.test(manager ?? '') && valueAt(fieldsV1, ['f:spec', 'f:claimRef']),
  );
  return Boolean(applied) || managed === true;
}

/**
 * A volume that is itself in a chart or in Git gets its old fields back with the next sync. An operation that
 * rebinds the volume passes `ifRebound`: its advice for a source that sets the claimRef.
 */
export function volumeInSource(state: ClusterState, volume: Volume, ifRebound?: string): Finding[] {
  const source = allSourcesOf(state, volume).at(-1);
  if (!source) return [];
  const findings: Finding[] = [];
  if (ifRebound && sourceSetsClaimRef(volume)) {
    const message = `${nameSource(source)} sets its claimRef. A sync would put the old name back, and unbind the volume while the pod is using it.`;
    findings.push(error('volume-in-source', kindName(volume), message, ifRebound));
  }
  if (policyOf(volume) !== 'Retain') {
    const message = `${nameSource(source)} sets it to ${policyOf(volume)}, so Retain lasts only until the next sync or upgrade.`;
    const fix = 'Commit persistentVolumeReclaimPolicy: Retain for it.';
    findings.push(warning('volume-in-source', kindName(volume), message, fix));
  }
  return findings;
}

/**
 * The volume that `--replace` displaces is the only copy of its data. A sync that restored its reclaim policy would
 * destroy that data, so these findings are errors.
 */
export function displacedInSource(state: ClusterState, volume: Volume): Finding[] {
  return volumeInSource(state, volume).map((found) => ({ ...found, severity: 'error' }));
}

/** Whether a sync deletes the object, and creates it again, when it cannot apply its manifest. */
export function isReplacedByForce(state: ClusterState, object: KubeObject): boolean {
  const { annotations, labels } = object.metadata;
  const flux = { ...labels, ...annotations }['kustomize.toolkit.fluxcd.io/force'];
  const argoOptions = [annotations?.['argocd.argoproj.io/sync-options'] ?? ''];
  const reconcilers = allSourcesOf(state, object).flatMap((source) => reconcilerOf(state, source) ?? []);
  const ofReconcilers = reconcilers.flatMap((one) => listAt(one, ['spec', 'syncPolicy', 'syncOptions']));
  return (
    flux?.toLowerCase() === 'enabled' ||
    reconcilers.some((one) => valueAt(one, ['spec', 'force']) === true) ||
    [...argoOptions, ...ofReconcilers].some((options) => String(options).includes('Force=true'))
  );
}

/**
 * The tools that manage the object. An unknown field manager counts only if it uses server-side apply, since otherwise
 * it may have created the object once and never touch it again.
 */
function appliersOf(object: KubeObject): string[] {
  const names = creatorsOf(object).flatMap(({ manager = '', operation }) => {
    const known = Object.entries(APPLIERS).find(([, pattern]) => pattern.test(manager));
    if (known) return known[0];
    const isOther = operation === 'Apply' && !manager.startsWith('kubectl') && !SOURCE_MANAGER.test(manager);
    return isOther ? `The field manager ${manager}` : [];
  });
  return [...new Set(names)];
}

/** Warns of tools that keep their state outside the cluster, and so can be neither paused nor asked. */
export function otherAppliers(state: ClusterState, objects: KubeObject[]): Finding[] {
  const unowned = objects.filter((object) => allSourcesOf(state, object).length === 0);
  return [...groupBy(unowned, appliersOf)].map(([applier, applied]) => {
    const message = `${applier} applies ${applied.map(kindName).join(', ')}. Its next run may undo this change, or replace a claim by an empty one.`;
    const fix =
      'Do not run that tool until you have made the same change in its configuration and its state.';
    return warning('other-applier', kindName(applied[0]), message, fix);
  });
}
