import type { Cluster } from '../kube/client/cluster.ts';
import { named, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, type Ref } from '../kube/objects/kinds.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { deployedManifest } from '../owners/helm-release.ts';
import { argoName, nameSource, type Source } from '../owners/marks.ts';
import { allSourcesOf, inventoryEntry, reconcilerOf } from '../owners/sources.ts';
import type { PublicPlan } from '../plan/plan.ts';
import { readClusterState } from '../preflight/read-state.ts';

/** Whether the source still contains the object. Undefined if the source cannot be read. */
async function stillRenders(
  cluster: Cluster,
  state: ClusterState,
  source: Source,
  object: Ref,
): Promise<boolean | undefined> {
  if (source.kind !== 'Helm') {
    const reconciler = reconcilerOf(state, source);
    const entry = reconciler && inventoryEntry(reconciler, object);
    // Flux updates its inventory only after it is unpaused, so a step of the plan waits for that.
    return reconciler && source.kind === 'Application' && entry !== undefined && !entry.obsolete;
  }
  const manifest = await deployedManifest(cluster, source.name, source.namespace ?? state.namespace);
  // An upgrade to a chart without the Deployment would have deleted it.
  if (manifest === undefined) return object.kind === 'Deployment' || undefined;
  const { objectsIn, parseManifest } = await import('../manifest-files/read.ts');
  const rendered = objectsIn([parseManifest(nameSource(source), Buffer.from(manifest))]);
  return rendered.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.name);
}

/** An error for an object that `finish` would delete and its source would create again. */
export async function sourceUnchanged(
  cluster: Cluster,
  { steps, namespace }: PublicPlan,
): Promise<Finding[]> {
  const parked = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'finish' ? [step.object] : [],
  );
  const state = await readClusterState(cluster, { namespace, kinds: [], targets: parked });
  const unseen = new Set<string>();
  for (const target of parked) {
    const live = named(state, target.kind, target.name);
    const source = live && live.metadata.uid === target.uid ? allSourcesOf(state, live).at(-1) : undefined;
    if (!source) continue;
    const renders = await stillRenders(cluster, state, source, target);
    if (renders === undefined) unseen.add(nameSource(source));
    if (!renders) continue;
    const message = `${nameSource(source)} still has it, and would put it back, blank, if it were deleted.`;
    const fix =
      source.kind === 'Helm'
        ? 'Upgrade the release to a chart without it first.'
        : [
            'Commit the change first, and refresh the Application:',
            shell`argocd app get ${argoName(source)} --refresh`,
          ];
    return [error('source-unchanged', kindName(target), message, fix)];
  }
  return [...unseen].map((source) =>
    warning('source-unseen', '', `${source} cannot be read from here. Go on only if the change is in it.`),
  );
}
