import type { Cluster } from '../cluster/cluster.ts';
import { deployedManifest } from '../cluster/helm-release.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import { error, warning, type Finding } from '../model/findings.ts';
import { spell, type Ref } from '../model/kinds.ts';
import { argoName, nameSource, type Source } from '../model/marks.ts';
import type { PublicPlan } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf, inventoryEntry, reconcilerOf } from '../model/sources.ts';

/** Undefined if the source cannot be seen from here. */
async function stillRenders(
  cluster: Cluster,
  snapshot: Snapshot,
  source: Source,
  object: Ref,
): Promise<boolean | undefined> {
  if (source.kind !== 'Helm') {
    const reconciler = reconcilerOf(snapshot, source);
    const entry = reconciler && inventoryEntry(reconciler, object);
    // Flux tells only once it is unpaused, so a step of the plan waits for that.
    return reconciler && source.kind === 'Application' && entry !== undefined && !entry.obsolete;
  }
  const manifest = await deployedManifest(cluster, source.name, source.namespace ?? snapshot.namespace);
  // An upgrade to a chart without the Deployment would have deleted it.
  if (manifest === undefined) return object.kind === 'Deployment' || undefined;
  const { objectsIn, parseManifest } = await import('../manifests/files/read.ts');
  const rendered = objectsIn([parseManifest(nameSource(source), Buffer.from(manifest))]);
  return rendered.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.name);
}

/** Errors for what `finish` would delete and its source would put back. */
export async function sourceUnchanged(
  cluster: Cluster,
  { steps, namespace }: PublicPlan,
): Promise<Finding[]> {
  const parked = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'finish' ? [step.object] : [],
  );
  const snapshot = await takeSnapshot(cluster, { namespace, kinds: [], targets: parked });
  const unseen = new Set<string>();
  for (const target of parked) {
    const live = named(snapshot, target.kind, target.name);
    const source = live && live.metadata.uid === target.uid ? allSourcesOf(snapshot, live).at(-1) : undefined;
    if (!source) continue;
    const renders = await stillRenders(cluster, snapshot, source, target);
    if (renders === undefined) unseen.add(nameSource(source));
    if (!renders) continue;
    const message = `${nameSource(source)} still has it, and would put it back, blank, if it were deleted.`;
    const fix =
      source.kind === 'Helm'
        ? 'Upgrade the release to a chart without it first.'
        : [
            'Commit the change first, and have Argo CD look:',
            shell`argocd app get ${argoName(source)} --refresh`,
          ];
    return [error('source-unchanged', spell(target), message, fix)];
  }
  return [...unseen].map((source) =>
    warning('source-unseen', '', `${source} cannot be read from here. Go on only if the change is in it.`),
  );
}
