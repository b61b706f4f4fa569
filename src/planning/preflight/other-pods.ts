import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { isUnschedulable } from '../../kube/objects/scheduler.ts';
import type { Pod, Container } from '../../kube/objects/types.ts';
import type { Finding } from '../../lib/findings.ts';
import { willComeBack } from '../checks/comeback/index.ts';
import type { Outages } from '../checks/comeback/restarts.ts';

function forScheduling(pod: Pod): Pod {
  if (isUnschedulable(pod)) return pod;
  const { apiVersion, kind, metadata, spec } = pod;
  const { name, namespace, labels } = metadata;
  const lean = ({ name, resources, restartPolicy }: Container): Container => ({
    name,
    resources,
    restartPolicy,
  });
  const { nodeName, priority, containers, initContainers, affinity } = spec;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels },
    spec: {
      nodeName,
      priority,
      affinity: { podAntiAffinity: affinity?.podAntiAffinity },
      containers: containers.map(lean),
      initContainers: initContainers?.map(lean),
    },
  };
}

/** The pods of all other namespaces, for `ClusterState['otherPods']`. Undefined if we may not list them. */
export async function readOtherPods(cluster: Cluster, namespace: string): Promise<Pod[] | undefined> {
  const fieldSelector = `metadata.namespace!=${namespace},status.phase!=Succeeded,status.phase!=Failed`;
  const pods: Pod[] = [];
  const reading = cluster.eachPage(
    'Pod',
    { fieldSelector },
    (page) => void pods.push(...page.map(forScheduling)),
  );
  return ignoreStatus(
    [403],
    reading.then(() => pods),
  );
}

async function anyPodWaits(cluster: Cluster): Promise<boolean> {
  const unplaced = await ignoreStatus([403], cluster.list('Pod', { fieldSelector: 'spec.nodeName=' }));
  return unplaced?.some(isUnschedulable) ?? false;
}

/**
 * The check of whether what is stopped will come back. Most pods go back to the node that they have, so the pods of
 * other namespaces are read only if the answer depends on them, or if a pod waits for the room that a stop would free.
 */
export async function checkComeback(
  cluster: Cluster,
  state: ClusterState,
  outages: Outages,
): Promise<Finding[]> {
  const { findings, dependsOnOtherNamespaces, freesRoom } = willComeBack(state, outages);
  if (state.otherPods || !(dependsOnOtherNamespaces || (freesRoom && (await anyPodWaits(cluster)))))
    return findings;
  const otherPods = await readOtherPods(cluster, state.namespace);
  return otherPods ? willComeBack({ ...state, otherPods }, outages).findings : findings;
}
