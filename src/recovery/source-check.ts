import type { Cluster } from '../kube/client/cluster.ts';
import { named, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf, type Ref } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { deployedManifest } from '../owners/helm-release.ts';
import { argoName, isPausable, K3S_PRUNE, nameSource, sourcesOf, type Source } from '../owners/marks.ts';
import { allSourcesOf, inventoryEntry, reconcilerOf } from '../owners/sources.ts';
import type { PublicPlan } from '../plan/plan.ts';
import { readClusterState } from '../preflight/read-state.ts';
import { oldStorageInSource, storageChangedBy } from './old-storage.ts';

/** Whether the source still contains the object. Undefined if the source cannot be read. */
async function stillRenders(
  cluster: Cluster,
  state: ClusterState,
  source: Source,
  live: KubeObject,
): Promise<boolean | undefined> {
  const object = refOf(live);
  // k3s deletes what has left its file.
  if (source.kind === 'Addon') return live.metadata.labels?.[K3S_PRUNE] !== 'false' || undefined;
  if (isPausable(source)) {
    const reconciler = reconcilerOf(state, source);
    const entry = reconciler && inventoryEntry(reconciler, object);
    // Flux updates its inventory only after it is unpaused, so a step of the plan waits for that.
    return reconciler && source.kind === 'Application' && entry !== undefined && !entry.obsolete;
  }
  // A Fleet bundle is installed as a Helm release.
  const release = sourcesOf(live).find(({ kind }) => kind === 'Helm') ?? source;
  const manifest = await deployedManifest(cluster, release.name, release.namespace ?? state.namespace);
  // An upgrade to a chart without the Deployment would have deleted it.
  if (manifest === undefined) return object.kind === 'Deployment' || undefined;
  const { objectsIn, parseManifest } = await import('../manifest-files/read.ts');
  const rendered = objectsIn([parseManifest(nameSource(source), Buffer.from(manifest))]);
  return rendered.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.name);
}

function howToChange(source: Source, object: Ref): string[] {
  if (source.kind === 'Helm') return ['Upgrade the release to a chart without it first.'];
  if (source.kind === 'Bundle') return ['Commit the change first, unpause Fleet, and let it deploy that.'];
  if (source.kind === 'Addon')
    return [
      'Change the file on every server first, and remove its .skip file. If k3s no longer has the file at all:',
      shell`kubectl delete ${kubectlArgs(object)}`,
    ];
  return [
    'Commit the change first, and refresh the Application:',
    shell`argocd app get ${argoName(source)} --refresh`,
  ];
}

/** An error for an object that `finish` would delete and its source would create again. */
export async function sourceUnchanged(cluster: Cluster, plan: PublicPlan): Promise<Finding[]> {
  const { steps, namespace } = plan;
  const parked = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'finish' ? [step.object] : [],
  );
  const changed = storageChangedBy(plan);
  const state = await readClusterState(cluster, { namespace, kinds: [], targets: [...parked, ...changed] });
  const unseen = new Set<string>();
  for (const target of parked) {
    const live = named(state, target.kind, target.name);
    const source = live && live.metadata.uid === target.uid ? allSourcesOf(state, live).at(-1) : undefined;
    if (!live || !source) continue;
    const renders = await stillRenders(cluster, state, source, live);
    if (renders === undefined) unseen.add(nameSource(source));
    if (!renders) continue;
    const message = `${nameSource(source)} still has it, and would put it back, blank, if it were deleted.`;
    const fix = howToChange(source, target);
    return [error('source-unchanged', kindName(target), message, fix)];
  }
  const outdated = oldStorageInSource(state, changed);
  if (outdated.errors.length > 0) return outdated.errors;
  return [...new Set([...unseen, ...outdated.unseen])].map((source) =>
    warning('source-unseen', '', `${source} cannot be read from here. Go on only if the change is in it.`),
  );
}
