import { claimsOf, containersOf, volumesNaming } from '../../kube/objects/pods.ts';
import { podSpecOfReplica, templateNamesOf } from '../../kube/objects/statefulsets.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { claimNamed } from '../../kube/objects/workloads.ts';
import { type Use, usesOf } from './mounts.ts';

// Which claim of an old workload belongs where in the new one.

/** A place for data in a pod: a claim template, or a claim that is mounted by name. */
export interface Place {
  /** The pod's volumes. */
  volumes: string[];
  template?: string;
  /** The claim of the replica that was asked for. */
  claim: string;
  /** The claim that a volume of the template's name asks for. Kubernetes mounts the template in its place. */
  shadows?: string;
  uses: Use[];
  /** The names of all containers of the pod. */
  containers: string[];
  /** The name of the workload, if it has no other place. */
  onlyOneOf?: string;
}

interface MatchOptions {
  /** `--template`: the new pod's volume, by the name of the old pod's. */
  templates?: Record<string, string>;
}

export function placesOf(workload: Workload, ordinal: number): Place[] {
  const spec = podSpecOfReplica(workload, ordinal);
  const containers = containersOf(spec).map(({ name }) => name);
  const claims = claimsOf(spec);
  const onlyOneOf = claims.length === 1 ? workload.metadata.name : undefined;
  return claims.map((claim) => {
    const volumes = volumesNaming(spec, claimNamed(claim)).map(({ name }) => name);
    const template = volumes.find((name) => templateNamesOf(workload).includes(name));
    const shadowed = workload.spec.template.spec.volumes?.find(({ name }) => name === template);
    const shadows = shadowed?.persistentVolumeClaim?.claimName;
    return { volumes, template, claim, shadows, uses: usesOf(spec, volumes), containers, onlyOneOf };
  });
}

/** A chart that renames a workload often renames its one volume, and the path of that, as well. */
function isRenamedWhole(from: Place, to: Place): boolean {
  return Boolean(to.template && from.onlyOneOf && to.onlyOneOf) && from.onlyOneOf !== to.onlyOneOf;
}

/** The signs that the data of `from` belongs in `to`, the strongest first. */
function signsOf(from: Place, to: Place, { templates = {} }: MatchOptions): boolean[] {
  const isKept = from.claim === to.claim;
  const asked = Object.entries(templates).find(([volume]) => from.volumes.includes(volume))?.[1];
  // A claim that the new pod mounts by name cannot be given away, whatever was asked.
  const isNeeded = isKept && to.template === undefined;
  if (asked) return [isNeeded, to.volumes.includes(asked)];
  const atSamePath = from.uses.flatMap((old) =>
    to.uses.filter(({ path }) => path === old.path).map((fresh) => ({ old, fresh })),
  );
  // Each container has its own paths. Those of another count fully only if the old container is gone or renamed.
  const alike = atSamePath.filter(
    ({ old, fresh }) => old.container === fresh.container || !to.containers.includes(old.container),
  );
  return [
    isNeeded,
    false,
    isKept,
    to.shadows === from.claim,
    alike.length > 0,
    alike.some(({ old, fresh }) => old.container === fresh.container),
    alike.some(({ old, fresh }) => old.isInit === fresh.isInit),
    alike.some(({ old, fresh }) => old.subPath === fresh.subPath),
    to.volumes.some((name) => from.volumes.includes(name) || name === from.claim),
    atSamePath.length > 0,
    isRenamedWhole(from, to),
  ];
}

/** A sign outweighs all weaker ones together. 0 means that nothing links the two. */
function likeness(from: Place, to: Place, options: MatchOptions): number {
  return signsOf(from, to, options).reduce((sum, holds, rank) => sum + (holds ? 2 ** -rank : 0), 0);
}

export interface Match {
  from: Place;
  to?: Place;
  /** There is no `to`, because several places fit equally well, or another claim fits its place as well or better. */
  isUnclear: boolean;
}

/** Gives each old place at most one new place, and no new place twice. The best matches are settled first. */
export function matchPlaces(before: Place[], after: Place[], options: MatchOptions = {}): Match[] {
  let open = before
    .flatMap((from) => after.map((to) => ({ from, to, score: likeness(from, to, options) })))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score);
  const linked = new Set(open.map(({ from }) => from));
  const settled = new Map<Place, Place>();
  for (let best = open[0]; best; best = open[0]) {
    const { from, to, score } = best;
    const rivals = open.filter((one) => one.score === score && (one.from === from || one.to === to));
    if (rivals.length === 1) settled.set(from, to);
    open = open.filter((one) => !rivals.some((rival) => rival.from === one.from || rival.to === one.to));
  }
  return before.map((from) => {
    const to = settled.get(from);
    return { from, to, isUnclear: !to && linked.has(from) };
  });
}
