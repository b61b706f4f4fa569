import { suffixed } from '../../kube/objects/names.ts';
import { PARKING_GATE } from '../../kube/objects/pods.ts';
import { podSpecOfReplica, replicaLabels } from '../../kube/objects/statefulsets.ts';
import type { Pod, StatefulSet, Workload } from '../../kube/objects/types.ts';

const DUMMY_HASH = '5d8c7b9f64';
const DUMMY_UID = '00000000-0000-4000-8000-000000000000';

function podOf(
  workload: Workload,
  name: string,
  owner: { kind: string; name: string },
  labels: Record<string, string>,
): Pod {
  const { metadata, spec } = workload.spec.template;
  const gates = spec.schedulingGates?.filter((gate) => gate.name !== PARKING_GATE);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: workload.metadata.namespace,
      labels: { ...metadata?.labels, ...labels },
      annotations: metadata?.annotations,
      ownerReferences: [{ apiVersion: 'apps/v1', ...owner, uid: DUMMY_UID, controller: true }],
    },
    spec: { ...spec, schedulingGates: gates?.length ? gates : undefined },
  };
}

function firstReplica(statefulSet: StatefulSet): Pod {
  const { kind, metadata, spec } = statefulSet;
  const name = `${metadata.name}-0`;
  const pod = podOf(statefulSet, name, { kind, name: metadata.name }, replicaLabels(name, 0));
  const { volumes } = podSpecOfReplica(statefulSet, 0);
  return { ...pod, spec: { ...pod.spec, hostname: name, subdomain: spec.serviceName, volumes } };
}

/** The first pod that the workload's controller would create. It has an owner, since some policies reject bare pods. */
export function firstPod(workload: Workload): Pod {
  if (workload.kind === 'StatefulSet') return firstReplica(workload as StatefulSet);
  const replicaSet = suffixed(workload.metadata.name, DUMMY_HASH);
  const owner = { kind: 'ReplicaSet', name: replicaSet };
  return podOf(workload, suffixed(replicaSet, 'trial'), owner, { 'pod-template-hash': DUMMY_HASH });
}
