// What it takes for Helm's rollback to the revision before an upgrade to succeed.
import type { Forecast } from '../diff/forecast.ts';
import { readForecast } from '../diff/read.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject, Claim } from '../../kube/objects/types.ts';
import { requestOf, classOfClaim } from '../../kube/objects/volumes.ts';
import { warning, type Finding } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';
import { manifestsOfRevision } from '../../recovery/source-reader.ts';
import { type HelmRevision, revisionsOf, failedRevisionAfter } from '../../storage/owners/helm-release.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { hookClaimsOf } from './helm.ts';
import type { UpgradeRecord } from './record.ts';

interface OldRevision {
  forecasts: Forecast[];
  /** Its manifests, with each claim as it is now where Kubernetes would reject the old size or class. */
  manifests: KubeObject[];
  /** The claims that are left as they are now. */
  kept: Claim[];
}

const ADAPTED = 'An old revision, with its claims as they are now';

/** The newest revision that says what is in the cluster. An adapted one is on top only if a run was cut off there. */
export function newestOf(revisions: HelmRevision[]): HelmRevision | undefined {
  return revisions.find(({ stored }) => textAt(stored, ['info', 'description']) !== ADAPTED);
}

function asItIsNow(old: Claim, { spec: { resources, accessModes, storageClassName } }: Claim): Claim {
  return { ...old, spec: { ...old.spec, resources, accessModes, storageClassName } };
}

/** Helm's rollback prunes by the newest revision, even if that has failed. */
export async function readOldRevision(
  cluster: Cluster,
  release: string,
  old: HelmRevision,
): Promise<OldRevision> {
  const last = newestOf(await revisionsOf(cluster, release, cluster.namespace)) ?? old;
  const stored = await manifestsOfRevision(old);
  const previous = await manifestsOfRevision(last);
  const hooks = await hookClaimsOf(old);
  const forecastOn = (manifests: KubeObject[]): Promise<Forecast[]> =>
    readForecast(cluster, {
      manifests: [...manifests, ...hooks],
      previous,
      isRollback: true,
      home: cluster.namespace,
      release,
      isWhole: () => true,
    });
  const forecasts = await forecastOn(stored);
  const changed = new Map<KubeObject | undefined, Claim>(
    forecasts.flatMap(({ release: part, rejections }) =>
      rejections.flatMap(({ live }) =>
        hasKind(live, 'PersistentVolumeClaim') ? [[part.newVersionOf(live), live] as const] : [],
      ),
    ),
  );
  const manifests = stored.map((one) => {
    const live = changed.get(one);
    return live ? asItIsNow(one as Claim, live) : one;
  });
  return {
    manifests,
    kept: [...changed.values()],
    forecasts: changed.size > 0 ? await forecastOn(manifests) : forecasts,
  };
}

export function claimsStayAsTheyAre({ kept }: OldRevision): Finding[] {
  return kept.map((claim) => {
    const message = `It stays as it is, with ${requestOf(claim)} in class ${classOfClaim(claim) ?? '""'}, since Kubernetes cannot change that back.`;
    return warning(
      'claim-differs',
      kindName(claim),
      message,
      'Put that in the values before the next upgrade.',
    );
  });
}

function asManifest(objects: KubeObject[]): string[] {
  return objects.map((one) => `---\n${JSON.stringify(one)}\n`);
}

/**
 * Adds the revisions that Helm needs, and resolves to the number of the one to roll back to:
 * - If a claim stays as it is, a copy of the old revision that says so.
 * - Helm fails on an object that exists and that its newest revision does not list, such as a workload that we have
 *   brought back. So the newest revision is copied with those objects added.
 */
export async function addRevisionsFor(
  cluster: Cluster,
  record: UpgradeRecord,
  old: HelmRevision,
  { manifests, kept }: OldRevision,
): Promise<number> {
  const { namespace } = cluster;
  const revisions = await revisionsOf(cluster, record.release, namespace);
  const last = newestOf(revisions) ?? old;
  let { number } = revisions[0] ?? old;
  const add = async (like: HelmRevision, description: string, manifest: string[]): Promise<number> => {
    await record.save({ last: number + 1 });
    await cluster.create(
      failedRevisionAfter(
        { ...like, number },
        { name: record.release, namespace },
        description,
        manifest.join('\n'),
      ),
    );
    return ++number;
  };
  const keyOf = ({ kind, metadata }: KubeObject): string =>
    `${kind}/${metadata.namespace || namespace}/${metadata.name}`;
  const listed = new Set((await manifestsOfRevision(last)).map(keyOf));
  const unlisted = manifests.filter((one) => !listed.has(keyOf(one)));
  const listing = [last.manifest, ...asManifest(unlisted)];
  const target = kept.length > 0 ? await add(old, ADAPTED, asManifest(manifests)) : old.number;
  if (unlisted.length > 0 || kept.length > 0)
    await add(last, `Lists the objects of revision ${old.number} for a rollback`, listing);
  return target;
}
