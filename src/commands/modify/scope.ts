// Which claims and templates a request is about, and what becomes of each.
import { type ClusterState, named, all, claimsOfTarget } from '../../kube/objects/cluster-state.ts';
import { inTreeKindOf } from '../../kube/objects/in-tree.ts';
import { HOSTNAME } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import { claimTemplatesOf } from '../../kube/objects/statefulsets.ts';
import type { Claim, Volume, ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import { classOfClaim, BETA_CLASS, templateClaims } from '../../kube/objects/volumes.ts';
import { type Path, valueAt, setAt, sameJson } from '../../lib/json.ts';
import { hasAttributes } from '../../steps/attributes.ts';
import { LOCAL_PATH_NODE, asCsiVolume, haveSameAddress } from '../../storage/description.ts';
import { standingInFor } from '../../storage/manifests/claims.ts';
import { type Changes, type ModifyRequest, modifyTargets } from './request.ts';

/** Its NFS driver mounts for each pod. One that stages a volume by its handle could show the old mount to the proof. */
const NFS_DRIVER = 'nfs.csi.k8s.io';

export interface Modification {
  claim: Claim;
  volume: Volume;
  /** The volume with the description that was asked for, if the claim and the volume must be created again. */
  described?: Volume;
  /** Why the volume cannot be translated, as the end of a sentence. */
  untranslatable?: string;
  /** The driver has yet to apply the attributes class that was asked for. */
  needsAttributes: boolean;
}

export type Redescription = Modification & { described: Volume };

/** Where the volume has this field of `--set`. The NFS driver ignores the case of its attributes' names. */
export function pathOfField({ spec }: Volume, field: string): Path | undefined {
  const path = field.split('.');
  if (path[0] !== 'csi') return valueAt(spec, path) === undefined ? undefined : path;
  const key = Object.keys(spec.csi?.volumeAttributes ?? {}).find((one) => one.toLowerCase() === path[2]);
  return key && spec.csi?.driver === NFS_DRIVER ? ['csi', 'volumeAttributes', key] : undefined;
}

export function isFolderOfNode({ spec }: Volume): boolean {
  return (spec.hostPath ?? spec.local) !== undefined;
}

/** Why `--set` or `--node` says nothing about this volume, as a sentence. */
export function whyOutOfScope(volume: Volume, { set = {}, node }: Changes): string | undefined {
  const missing = Object.keys(set).find((field) => !pathOfField(volume, field));
  if (missing)
    return `It has no field ${missing}${missing.startsWith('csi.') ? ` of the driver ${NFS_DRIVER}` : ''}.`;
  return node && !isFolderOfNode(volume) ? 'It is not a local or hostPath volume.' : undefined;
}

function tieToNode(state: ClusterState, volume: Volume, name: string): void {
  const node = named(state, 'Node', name);
  const reaching = all(state, 'Node').filter((one) => matchesNodeAffinity(one, volume));
  if (volume.spec.nodeAffinity && reaching.length === 1 && reaching[0] === node) return;
  const values = [node?.metadata.labels?.[HOSTNAME] ?? name];
  const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values }] }];
  volume.spec.nodeAffinity = { required: { nodeSelectorTerms } };
  if (volume.metadata.annotations?.[LOCAL_PATH_NODE]) volume.metadata.annotations[LOCAL_PATH_NODE] = name;
}

export function modificationOf(
  state: ClusterState,
  claim: Claim,
  volume: Volume,
  changes: Changes,
): Modification {
  const { attributesClass, className, toCsi, set = {}, node } = changes;
  const translated = toCsi && inTreeKindOf(volume) ? asCsiVolume(volume) : volume;
  const untranslatable = typeof translated === 'string' ? translated : undefined;
  const wanted = structuredClone(typeof translated === 'string' ? volume : translated);
  for (const [field, value] of Object.entries(set)) setAt(wanted.spec, pathOfField(wanted, field)!, value);
  if (node) tieToNode(state, wanted, node);
  const changesClass = className !== undefined && className !== classOfClaim(claim);
  if (changesClass) {
    wanted.spec.storageClassName = className;
    setAt(wanted, ['metadata', 'annotations', BETA_CLASS], undefined);
  }
  return {
    claim,
    volume,
    described: changesClass || !haveSameAddress(volume, wanted) ? wanted : undefined,
    untranslatable,
    needsAttributes: attributesClass !== undefined && !hasAttributes(claim, attributesClass),
  };
}

export function hasWork({ described, untranslatable, needsAttributes }: Modification): boolean {
  return needsAttributes || (described ?? untranslatable) !== undefined;
}

export function isOfClass(claim: Claim, { fromClass }: Changes): boolean {
  return fromClass === undefined || (classOfClaim(claim) ?? '') === fromClass;
}

export function claimsToModify(state: ClusterState, request: ModifyRequest): Claim[] {
  const claims = modifyTargets(request).flatMap((target) => claimsOfTarget(state, target));
  return [...new Set(claims)].filter((claim) => isOfClass(claim, request));
}

/** Whether the volumes that the template's class makes can have an attributes class. An in-tree class's cannot. */
export function takesAttributes(
  state: ClusterState,
  template: ClaimTemplate,
  attributesClass: string,
): boolean {
  const storageClass = named(state, 'StorageClass', classOfClaim(template));
  const driver = named(state, 'VolumeAttributesClass', attributesClass)?.driverName;
  return !storageClass || !driver || storageClass.provisioner === driver;
}

/** The templates that `--from-class` selects. One that names no class is selected with its claims. */
export function selectedTemplates(
  statefulSet: StatefulSet,
  claims: Claim[],
  { fromClass }: Changes,
): ClaimTemplate[] {
  const inUse = templateClaims(statefulSet, claims).map(({ template }) => template);
  return claimTemplatesOf(statefulSet).filter(
    (template) =>
      fromClass === undefined ||
      (classOfClaim(template) ?? (inUse.includes(template.metadata?.name ?? '') && fromClass)) === fromClass,
  );
}

/** All the StatefulSet's templates as they are to be. `claims` are those that are modified. */
export function templatesAsAsked(
  state: ClusterState,
  statefulSet: StatefulSet,
  claims: Claim[],
  changes: Changes,
): ClaimTemplate[] {
  const { className, attributesClass } = changes;
  const selected = selectedTemplates(statefulSet, claims, changes);
  return claimTemplatesOf(statefulSet).map((template) => {
    if (!selected.includes(template)) return template;
    const classed = className
      ? standingInFor(template, { ...template, spec: { ...template.spec, storageClassName: className } })
      : template;
    return attributesClass && takesAttributes(state, classed, attributesClass)
      ? { ...classed, spec: { ...classed.spec, volumeAttributesClassName: attributesClass } }
      : classed;
  });
}

export function hasOutdatedTemplates(
  state: ClusterState,
  statefulSet: StatefulSet,
  claims: Claim[],
  changes: Changes,
): boolean {
  return !sameJson(templatesAsAsked(state, statefulSet, claims, changes), claimTemplatesOf(statefulSet));
}

/** Such as "CSI, class gp3 and attributes class fast". */
export function describeChanges({ toCsi, className, attributesClass, set = {}, node }: Changes): string {
  const parts = [
    toCsi && 'CSI',
    className && `class ${className}`,
    attributesClass && `attributes class ${attributesClass}`,
    ...Object.entries(set).map((pair) => pair.join('=')),
    node && `node ${node}`,
  ].filter(Boolean);
  return [parts.slice(0, -1).join(', '), parts.at(-1)].filter(Boolean).join(' and ');
}
