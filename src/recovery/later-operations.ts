import { claimIn, volumeIn } from '../engine/plan/outcome.ts';
import type { Mount, Plan } from '../engine/plan/plan.ts';
import type { Renames } from '../engine/plan/references.ts';
import { all, named, volumeOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import type { Claim, KubeObject, Volume } from '../kube/objects/types.ts';
import { areBound } from '../kube/objects/volumes.ts';
import { isWorkload } from '../kube/objects/workloads.ts';
import { error, info, type Finding } from '../lib/findings.ts';
import { claimFor, standingInFor } from '../storage/manifests/claims.ts';
import { fillManifest, lookUp, type Names } from '../storage/placeholders.ts';
import { laterStamps, ordersRollbacks, stampOf, stampsOn } from '../storage/stamp.ts';
import type { RecoveryContext } from './context.ts';

function claimOn(state: ClusterState, volume: Volume): Claim | undefined {
  const claim = named(state, 'PersistentVolumeClaim', volume.spec.claimRef?.name);
  return claim && areBound(volume, claim) ? claim : undefined;
}

/** The claim that has the mount's data now; `lost` if a later operation has moved the data and it cannot be traced. */
function whereDataIs(
  { state, stamp }: RecoveryContext,
  mount: Mount,
  claimName: string,
): Claim | 'lost' | undefined {
  const volume = named(state, 'PersistentVolume', volumeIn(mount));
  const own = volume && claimOn(state, volume);
  if (own) return own;
  const sameName = named(state, 'PersistentVolumeClaim', claimName);
  const isOfLaterOperation = sameName && stampsOn(sameName).some(({ made, id }) => made && id !== stamp.id);
  if (isOfLaterOperation && volumeOf(state, sameName)) return sameName;
  const later = volume ? laterStamps(volume, stamp).filter(ordersRollbacks) : [];
  if (later.length === 0) return undefined;
  const [successor, ...others] = all(state, 'PersistentVolume')
    .filter((other) => !stampOf(other, stamp) && later.some((one) => stampOf(other, one)))
    .flatMap((other) => claimOn(state, other) ?? []);
  return successor && others.length === 0 ? successor : 'lost';
}

/** Finds where later operations, whose records have been pruned, have moved this operation's claims and volumes. */
export function followLaterOperations(context: RecoveryContext): { renames?: Renames; findings: Finding[] } {
  const { plan, intent } = context;
  const volumes: Names = {};
  const claims: Names = {};
  const findings: Finding[] = [];
  for (const { from, to } of intent.storage.moves.rollback) {
    const claim = claimIn(from, plan.namespace);
    const today = claim?.namespace === plan.namespace ? whereDataIs(context, from, claim.name) : undefined;
    if (!claim || !today) continue;
    if (today === 'lost') {
      const message = 'Later operations have moved its data, and their records are gone.';
      const fix = 'Use rename, move or migrate to put the data where you want it.';
      findings.push(error('cannot-follow', kindName(claim), message, fix));
      continue;
    }
    const { name } = today.metadata;
    const volume = today.spec.volumeName ?? '';
    // A claim that already has the name that the rollback gives it needs no mapping.
    const isRenamed = name !== claim.name && kindName(today) !== to.claim;
    if (isRenamed) claims[claim.name] = name;
    if (volume !== volumeIn(from)) volumes[volumeIn(from)] = volume;
    const message = `Its data is now in ${kindName(today)}, on pv/${volume}. The rollback starts from there.`;
    if (isRenamed || volume !== volumeIn(from)) findings.push(info('followed', kindName(claim), message));
  }
  const hasMoved = Object.keys({ ...volumes, ...claims }).length > 0;
  return { renames: hasMoved ? { volumes, claims } : undefined, findings };
}

function followed(
  original: KubeObject,
  { volumes = {}, claims = {} }: Renames,
  state: ClusterState,
): KubeObject {
  const claimName = (name: string): string => (Object.hasOwn(claims, name) ? (claims[name] ?? name) : name);
  const object = structuredClone(original);
  if (isWorkload(object)) {
    for (const { persistentVolumeClaim: source } of object.spec.template.spec.volumes ?? [])
      if (source) source.claimName = claimName(source.claimName);
  }
  if (object.kind !== 'PersistentVolumeClaim') return object;
  const { metadata, spec } = object as Claim;
  metadata.name = claimName(metadata.name);
  const volume = named(state, 'PersistentVolume', volumes[spec.volumeName ?? '']);
  return volume
    ? standingInFor(
        object as Claim,
        claimFor(volume, { name: metadata.name, namespace: metadata.namespace, marks: metadata }),
      )
    : object;
}

/** The saved manifests, with the names that their volumes and claims have today. */
export function manifestsWithCurrentNames(
  objects: Plan['objects'],
  { names, followed: renames = {} }: { names?: Names; followed?: Renames },
  state: ClusterState,
): Plan['objects'] {
  // A snapshot's name is not filled in, since each run takes one of its own.
  const filled = (object: KubeObject): KubeObject =>
    object.kind === 'PersistentVolumeClaim' ? fillManifest(object, lookUp(names)) : object;
  return Object.fromEntries(
    Object.entries(objects).map(([key, object]) => [key, followed(filled(object), renames, state)]),
  );
}
