import type { ClaimMapping } from '../../planning/conversion/types.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { populatorOf } from '../../storage/manifests/claims.ts';
import { info, warning, type Finding } from '../../lib/findings.ts';
import type { Catalog } from './catalog.ts';

type VolumeChanges = { volumes: Map<Volume, Volume>; findings: Finding[] };

function freeVolumesFor({ spec }: Claim, catalog: Catalog): Volume[] {
  const ofClass = catalog.volumesBy('class', spec.storageClassName ?? '');
  const { selector } = spec;
  if (!selector) return ofClass;
  const [fewest = ofClass] = Object.entries(selector.matchLabels ?? {})
    .map((label) => catalog.volumesBy('label', ...label))
    .sort((a, b) => a.length - b.length);
  return fewest.filter(({ metadata }) => selects(selector, metadata.labels));
}

/** The volume that the files bind to a claim by name, claimRef or selector. Having the same class is not enough. */
export function volumeOf(claim: Claim, catalog: Catalog): Volume | undefined {
  const { metadata, spec } = claim;
  if (spec.volumeName) return catalog.volumesBy('name', spec.volumeName)[0];
  const reserved = catalog
    .volumesBy('claim', metadata.name)
    .filter(({ spec: { claimRef } }) => !metadata.namespace || claimRef?.namespace === metadata.namespace);
  const candidates = reserved.length === 0 && spec.selector ? freeVolumesFor(claim, catalog) : reserved;
  return candidates.length === 1 ? candidates[0] : undefined;
}

function retained(volume: Volume): Volume {
  return { ...volume, spec: { ...volume.spec, persistentVolumeReclaimPolicy: 'Retain' } };
}

function reservedFor(volume: Volume, namespace: string, name: string): Volume {
  const { apiVersion, kind } = volume.spec.claimRef ?? {};
  // `kubectl get` output includes the old claim's uid. Drop it, or the volume would become Released and never bind.
  return { ...volume, spec: { ...volume.spec, claimRef: { apiVersion, kind, namespace, name } } };
}

function bindingLost({ claim, newName }: ClaimMapping): Finding[] {
  const sources = populatorOf(claim) ? [] : (['dataSource', 'dataSourceRef'] as const);
  const fields = (['volumeName', 'selector', ...sources] as const).filter((field) => claim.spec[field]);
  if (fields.length === 0) return [];
  const message = `A claim template cannot hold its ${fields.join(' or ')}. The migration keeps the volume, but a new cluster built from these files would not find it.`;
  const fix = `Give the volume a claimRef to ${newName} with its namespace, or convert with --claims keep.`;
  return [warning('binding-not-in-files', kindName(claim), message, fix)];
}

/** Edits the PVs in the files to match what the migration leaves, because a GitOps sync would otherwise reset them. */
export function updateVolumes(mappings: ClaimMapping[], catalog: Catalog): VolumeChanges {
  const volumes = new Map<Volume, Volume>();
  const findings: Finding[] = [];
  /** The volumes that may hold the data. Claims of one class get the same array, so the set holds each array once. */
  const fitting = new Set<Volume[]>();
  for (const mapping of mappings) {
    const { claim, newName } = mapping;
    const volume = volumeOf(claim, catalog);
    if (!volume && !claim.spec.volumeName) fitting.add(freeVolumesFor(claim, catalog));
    if (volume) fitting.add([volume]);
    if (newName === claim.metadata.name) continue;
    const namespace = volume?.spec.claimRef?.namespace ?? claim.metadata.namespace;
    if (volume && namespace) {
      volumes.set(volume, reservedFor(retained(volume), namespace, newName));
      const message = `Its claimRef now names ${newName}, and its reclaim policy is Retain.`;
      findings.push(info('volume-rewritten', kindName(volume), message));
    } else {
      findings.push(...bindingLost(mapping));
    }
  }
  for (const volume of [...fitting].flat()) {
    if (volumes.has(volume) || policyOf(volume) === 'Retain') continue;
    volumes.set(volume, retained(volume));
    const message = `This volume may hold the data, so its reclaim policy is now Retain, not ${policyOf(volume)}.`;
    findings.push(info('volume-rewritten', kindName(volume), message));
  }
  return { volumes, findings };
}
