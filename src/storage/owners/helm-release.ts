import { gunzipSync } from 'node:zlib';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { ObjectsByKind } from '../../kube/objects/types.ts';
import { parseJson, textAt } from '../../lib/json.ts';

const MAX_RELEASE_BYTES = 64 * 1024 * 1024;

export interface HelmRevision {
  number: number;
  chart: string;
  chartVersion: string;
  manifest: string;
}

function decode({ metadata, data }: ObjectsByKind['Secret']): HelmRevision[] {
  try {
    // Helm encodes the archive in base64, and the Secret does so again.
    const archive = Buffer.from(Buffer.from(data?.release ?? '', 'base64').toString(), 'base64');
    const release = parseJson(gunzipSync(archive, { maxOutputLength: MAX_RELEASE_BYTES }).toString());
    const [chart = '', chartVersion = ''] = ['name', 'version'].map((field) =>
      textAt(release, ['chart', 'metadata', field]),
    );
    const manifest = textAt(release, ['manifest']);
    const number = Number(metadata.labels?.version);
    return manifest === undefined ? [] : [{ number, chart, chartVersion, manifest }];
  } catch {
    return [];
  }
}

/** The release's revisions of this status whose Secrets can be read, newest first. */
export async function revisionsOf(
  cluster: Cluster,
  release: string,
  namespace: string,
  status: 'deployed' | 'superseded',
): Promise<HelmRevision[]> {
  const labelSelector = `owner=helm,status=${status}`;
  const secrets = await ignoreStatus([403], cluster.list('Secret', { namespace, labelSelector }));
  return (secrets ?? [])
    .filter(({ metadata }) => metadata.labels?.name === release)
    .flatMap(decode)
    .sort((a, b) => b.number - a.number);
}
