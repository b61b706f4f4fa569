import { claimFor } from '../../manifests/claims.ts';
import { error, info, type Finding } from '../../model/findings.ts';
import { spell } from '../../model/kinds.ts';
import type { Claim, KubeObject, Volume } from '../../model/objects.ts';
import { claimIn, mountsGoing, volumeIn } from '../../model/outcome.ts';
import { fillManifest, lookUp, type Names } from '../../model/placeholders.ts';
import type { Mount, Plan } from '../../model/plan.ts';
import { all, named, volumeOf, type Snapshot } from '../../model/snapshot.ts';
import { laterStamps, ordersRollbacks, stampOf, stampsOn } from '../../model/stamp.ts';
import { areBound } from '../../model/volumes.ts';
import { isWorkload } from '../../model/workloads.ts';
import type { Renames } from '../../steps/references.ts';
import type { Situation } from './situation.ts';

function claimOn(snapshot: Snapshot, volume: Volume): Claim | undefined {
  const claim = named(snapshot, 'PersistentVolumeClaim', volume.spec.claimRef?.name);
  return claim && areBound(volume, claim) ? claim : undefined;
}

/** The claim that has the mount's data today; `lost` if a later operation has taken it where we cannot see. */
function whereDataIs(
  { snapshot, stamp }: Situation,
  mount: Mount,
  claimName: string,
): Claim | 'lost' | undefined {
  const volume = named(snapshot, 'PersistentVolume', volumeIn(mount));
  const own = volume && claimOn(snapshot, volume);
  if (own) return own;
  const namesake = named(snapshot, 'PersistentVolumeClaim', claimName);
  const isOfLaterOperation = namesake && stampsOn(namesake).some(({ made, id }) => made && id !== stamp.id);
  if (isOfLaterOperation && volumeOf(snapshot, namesake)) return namesake;
  const later = volume ? laterStamps(volume, stamp).filter(ordersRollbacks) : [];
  if (later.length === 0) return undefined;
  const [heir, ...others] = all(snapshot, 'PersistentVolume')
    .filter((other) => !stampOf(other, stamp) && later.some((one) => stampOf(other, one)))
    .flatMap((other) => claimOn(snapshot, other) ?? []);
  return heir && others.length === 0 ? heir : 'lost';
}

/** Where operations whose records have been pruned have taken this one's claims and volumes. */
export function followLaterOperations(situation: Situation): { renames?: Renames; findings: Finding[] } {
  const { plan } = situation;
  const [volumes, claims]: [Names, Names] = [{}, {}];
  const findings: Finding[] = [];
  for (const { from, to } of mountsGoing(plan, true)) {
    const claim = claimIn(from, plan.namespace);
    const today = claim?.namespace === plan.namespace ? whereDataIs(situation, from, claim.name) : undefined;
    if (!claim || !today) continue;
    if (today === 'lost') {
      const message = 'Later operations have moved its data, and their records are gone.';
      findings.push(
        error(
          'cannot-follow',
          spell(claim),
          message,
          'Use rename, move or migrate to get where you want to be.',
        ),
      );
      continue;
    }
    const [name, volume = ''] = [today.metadata.name, today.spec.volumeName];
    // Under the name that it is to get, there is nothing left to follow.
    const isRenamed = name !== claim.name && spell(today) !== to.claim;
    if (isRenamed) claims[claim.name] = name;
    if (volume !== volumeIn(from)) volumes[volumeIn(from)] = volume;
    if (isRenamed || volume !== volumeIn(from))
      findings.push(
        info(
          'followed',
          spell(claim),
          `Its data is now in ${spell(today)}, on pv/${volume}. The rollback starts from there.`,
        ),
      );
  }
  const hasMoved = Object.keys({ ...volumes, ...claims }).length > 0;
  return { renames: hasMoved ? { volumes, claims } : undefined, findings };
}

function followed(
  original: KubeObject,
  { volumes = {}, claims = {} }: Renames,
  snapshot: Snapshot,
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
  const volume = named(snapshot, 'PersistentVolume', volumes[spec.volumeName ?? '']);
  return volume
    ? claimFor(volume, { name: metadata.name, namespace: metadata.namespace, marks: metadata })
    : object;
}

/** The saved manifests, with the names that their volumes and claims have today. */
export function manifestsAsTheyStand(
  objects: Plan['objects'],
  { names, followed: renames = {} }: { names?: Names; followed?: Renames },
  snapshot: Snapshot,
): Plan['objects'] {
  // A snapshot's name is not filled in, since each run takes one of its own.
  const filled = (object: KubeObject): KubeObject =>
    object.kind === 'PersistentVolumeClaim' ? fillManifest(object, lookUp(names)) : object;
  return Object.fromEntries(
    Object.entries(objects).map(([key, object]) => [key, followed(filled(object), renames, snapshot)]),
  );
}
