import type { Api, Draft } from '../api/client.ts';
import { DISK_DRIVER } from './classes.ts';

const GROUP = 'snapshot.storage.k8s.io';
export const DEFAULT_SNAPSHOT_CLASS = 'snapshot.storage.kubernetes.io/is-default-class';

function definition(kind: string, plural: string, scope: string): Draft {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${GROUP}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in for tests' },
    },
    spec: {
      group: GROUP,
      scope,
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** The least of the snapshot API: no schema, and no VolumeSnapshotContent. */
export async function installSnapshotApi(api: Api): Promise<void> {
  for (const draft of [
    definition('VolumeSnapshot', 'volumesnapshots', 'Namespaced'),
    definition('VolumeSnapshotClass', 'volumesnapshotclasses', 'Cluster'),
  ]) {
    const { kind, metadata } = await api.create(draft);
    await api.until(kind, metadata.name, (seen) => {
      const { status } = seen as { status?: { conditions?: { type: string; status: string }[] } };
      return status?.conditions?.some((one) => one.type === 'Established' && one.status === 'True');
    });
  }
  await api.create({
    kind: 'VolumeSnapshotClass',
    metadata: {
      name: 'standard',
      annotations: { [DEFAULT_SNAPSHOT_CLASS]: 'true', 'kubectl-storage.io/cut-when-created': 'true' },
    },
    driver: DISK_DRIVER,
    deletionPolicy: 'Delete',
  });
}
