import { gunzipSync } from 'node:zlib';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { parseJson, textAt } from '../plumbing/json.ts';

const MAX_RELEASE_BYTES = 64 * 1024 * 1024;

/** The manifests of a release's deployed revision; undefined if Helm's Secret for it cannot be read. */
export async function deployedManifest(
  cluster: Cluster,
  release: string,
  namespace: string,
): Promise<string | undefined> {
  const secrets = await ignoreStatus(
    [403],
    cluster.list('Secret', { namespace, labelSelector: 'owner=helm,status=deployed' }),
  );
  const encoded = secrets?.find(({ metadata }) => metadata.labels?.name === release)?.data?.release;
  try {
    // Helm encodes the archive in base64, and the Secret does so again.
    const archive = Buffer.from(Buffer.from(encoded ?? '', 'base64').toString(), 'base64');
    const json = gunzipSync(archive, { maxOutputLength: MAX_RELEASE_BYTES }).toString();
    return textAt(parseJson(json), ['manifest']);
  } catch {
    return undefined;
  }
}
