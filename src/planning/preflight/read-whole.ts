import pLimit from 'p-limit';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refKey, type Ref } from '../../kube/objects/kinds.ts';

const READS_AT_ONCE = 4;

export async function readWhole(cluster: Cluster, objects: Ref[]): Promise<ClusterState['whole']> {
  const entries = await pLimit(READS_AT_ONCE).map(objects, (object) =>
    ignoreStatus(
      [403],
      cluster.get(object).then((live) => [refKey(object), live] as const),
    ),
  );
  return new Map(entries.filter((entry) => entry !== undefined));
}
