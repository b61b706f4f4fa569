import { gunzipSync, gzipSync } from 'node:zlib';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { isObjectName } from '../../kube/objects/names.ts';
import type { ObjectsByKind } from '../../kube/objects/types.ts';
import { parseJson, textAt, isRecord } from '../../lib/json.ts';

const MAX_RELEASE_BYTES = 64 * 1024 * 1024;

const STORAGE_TYPE = 'helm.sh/release.v1';

export interface HelmRevision {
  number: number;
  /** Such as `deployed`, `superseded`, `failed` or `pending-upgrade`. */
  status: string;
  chart: string;
  chartVersion: string;
  manifest: string;
  /** All that Helm has stored. It holds the values, and so passwords. */
  stored: Record<string, unknown>;
}

/** Reads a revision as Helm stores it, and as `helm upgrade -o json` prints it. */
export function parseRevision(stored: unknown): HelmRevision | undefined {
  if (!isRecord(stored) || typeof stored.version !== 'number') return undefined;
  return {
    number: stored.version,
    status: textAt(stored, ['info', 'status']) ?? '',
    chart: textAt(stored, ['chart', 'metadata', 'name']) ?? '',
    chartVersion: textAt(stored, ['chart', 'metadata', 'version']) ?? '',
    manifest: textAt(stored, ['manifest']) ?? '',
    stored,
  };
}

function decode({ data }: ObjectsByKind['Secret']): HelmRevision | undefined {
  try {
    // Helm encodes the archive in base64, and the Secret does so again.
    const archive = Buffer.from(Buffer.from(data?.release ?? '', 'base64').toString(), 'base64');
    return parseRevision(parseJson(gunzipSync(archive, { maxOutputLength: MAX_RELEASE_BYTES }).toString()));
  } catch {
    return undefined;
  }
}

/** The release's revisions whose Secrets can be read, newest first: all, or those of this status. */
export async function revisionsOf(
  cluster: Cluster,
  release: string,
  namespace: string,
  status?: 'deployed' | 'superseded',
): Promise<HelmRevision[]> {
  // The name comes from an annotation, and must not add to the selector.
  if (!isObjectName(release)) return [];
  const labelSelector = `owner=helm,name=${release}${status ? `,status=${status}` : ''}`;
  const secrets = await ignoreStatus([400, 403], cluster.list('Secret', { namespace, labelSelector }));
  return (secrets ?? []).flatMap((secret) => decode(secret) ?? []).sort((a, b) => b.number - a.number);
}

/**
 * The Secret of a new, failed revision that is like `last`. Helm goes by its newest revision in two things: it refuses
 * to work while that is pending, and a rollback expects that to list every object that exists. Adding a revision settles
 * both, and leaves Helm's history as it was.
 */
export function failedRevisionAfter(
  last: HelmRevision,
  { name, namespace }: { name: string; namespace: string },
  description: string,
  manifest = last.manifest,
): ObjectsByKind['Secret'] {
  const version = last.number + 1;
  const info = { ...(last.stored.info as object), status: 'failed', description };
  const release = gzipSync(JSON.stringify({ ...last.stored, version, info, manifest })).toString('base64');
  const labels = { owner: 'helm', name, status: 'failed', version: String(version) };
  const metadata = { name: `sh.helm.release.v1.${name}.v${version}`, namespace, labels };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type: STORAGE_TYPE, stringData: { release } };
}
