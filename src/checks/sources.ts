import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { LAST_APPLIED } from '../kube/objects/metadata.ts';
import type { Volume } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { nameSource } from '../owners/marks.ts';
import { allSourcesOf } from '../owners/sources.ts';
import { parseJson, valueAt } from '../plumbing/json.ts';

const SOURCE_MANAGER = /^(helm|helm-controller|kustomize-controller|argocd.*)$/;

function sourceSetsClaimRef({ metadata }: Volume): boolean {
  const applied = valueAt(parseJson(metadata.annotations?.[LAST_APPLIED]), ['spec', 'claimRef']);
  const managed = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) =>
      SOURCE_MANAGER.test(manager ?? '') && valueAt(fieldsV1, ['f:spec', 'f:claimRef']),
  );
  return Boolean(applied) || managed === true;
}

/** A volume that is itself in a chart or in Git gets its old fields back with the next sync. */
export function volumeInSource(state: ClusterState, volume: Volume, rebound: boolean): Finding[] {
  const source = allSourcesOf(state, volume).at(-1);
  if (!source) return [];
  const findings: Finding[] = [];
  if (rebound && sourceSetsClaimRef(volume)) {
    const message = `${nameSource(source)} sets its claimRef. A sync would put the old name back, and release the volume under the running pod.`;
    const fix = 'Keep the claim as it is (migrate --claims keep).';
    findings.push(error('volume-in-source', kindName(volume), message, fix));
  }
  if (policyOf(volume) !== 'Retain') {
    const message = `${nameSource(source)} sets it to ${policyOf(volume)}, so Retain lasts only until the next sync or upgrade.`;
    const fix = 'Commit persistentVolumeReclaimPolicy: Retain for it.';
    findings.push(warning('volume-in-source', kindName(volume), message, fix));
  }
  return findings;
}
