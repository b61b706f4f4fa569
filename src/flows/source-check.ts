import type { Cluster } from '../cluster/cluster.ts';
import { deployedManifest } from '../cluster/helm-release.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import { error, type Finding } from '../model/findings.ts';
import { valueAt } from '../model/json.ts';
import { spell, type Ref } from '../model/kinds.ts';
import { nameSource, type Source } from '../model/marks.ts';
import type { PublicPlan } from '../model/plan.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf, argoResource, reconcilerOf } from '../model/sources.ts';

async function stillRenders(
  cluster: Cluster,
  snapshot: Snapshot,
  source: Source,
  object: Ref,
): Promise<boolean> {
  if (source.kind === 'Application') {
    const application = reconcilerOf(snapshot, source);
    const entry = application && argoResource(application, object);
    return entry !== undefined && valueAt(entry, ['requiresPruning']) !== true;
  }
  const manifest = await deployedManifest(cluster, source.name, source.namespace ?? snapshot.namespace);
  if (manifest === undefined) return true;
  const { objectsIn, parseManifest } = await import('../manifests/files/read.ts');
  const rendered = objectsIn([parseManifest(nameSource(source), Buffer.from(manifest))]);
  return rendered.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.name);
}

/** Errors for what `finish` would delete and its source would put back. Flux tells only once it is unpaused. */
export async function sourceUnchanged(
  cluster: Cluster,
  { steps, namespace }: PublicPlan,
): Promise<Finding[]> {
  const parked = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'finish' ? [step.object] : [],
  );
  const snapshot = await takeSnapshot(cluster, { namespace, kinds: [], targets: parked });
  for (const target of parked) {
    const live = named(snapshot, target.kind, target.name);
    const sources = live && live.metadata.uid === target.uid ? allSourcesOf(snapshot, live) : [];
    const isFlux = sources.some(({ kind }) => kind === 'HelmRelease' || kind === 'Kustomization');
    for (const source of isFlux ? [] : sources) {
      if (!(await stillRenders(cluster, snapshot, source, target))) continue;
      const message = `${nameSource(source)} still has it, and would put it back, blank, if it were deleted.`;
      const fix =
        source.kind === 'Helm'
          ? 'Upgrade the release to a chart without it first.'
          : 'Commit the change first, and let Argo CD refresh.';
      return [error('source-unchanged', spell(target), message, fix)];
    }
  }
  return [];
}
