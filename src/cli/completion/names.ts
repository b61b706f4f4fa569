import { Cluster } from '../../kube/client/cluster.ts';
import { connect } from '../../kube/connection/connect.ts';
import { loadKubeconfig } from '../../kube/connection/kubeconfig.ts';
import type { ConnectionOptions } from '../../kube/connection/transport.ts';
import { kindName, type Kind } from '../../kube/objects/kinds.ts';
import { JOURNAL_LABEL, SUBJECT } from '../../engine/plan/advice.ts';

export type NameSource = 'contexts' | 'clusters' | 'users' | 'operations' | Kind;

export interface NameQuery {
  sources: NameSource[];
  connection: ConnectionOptions;
  /** `pvc/data` rather than `data`. */
  withKind?: boolean;
}

export async function findNames({ sources, connection, withKind }: NameQuery): Promise<string[]> {
  let opened: Promise<Cluster> | undefined;
  const open = () =>
    (opened ??= connect(connection).then((transport) => Cluster.over(transport).with({ retryForMs: 0 })));

  const namesFrom = async (source: NameSource): Promise<string[]> => {
    if (source === 'contexts' || source === 'clusters' || source === 'users') {
      return [...loadKubeconfig(connection.kubeconfig)[source].keys()];
    }
    const cluster = await open();
    if (source === 'operations') return subjects(cluster);
    const objects = await cluster.list(source, { namespace: cluster.namespace, metadataOnly: true });
    return objects.map((object) => (withKind ? kindName(object) : object.metadata.name));
  };

  // Someone who may not list volumes still gets their claims.
  const results = await Promise.allSettled(sources.map(namesFrom));
  return results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
}

async function subjects(cluster: Cluster): Promise<string[]> {
  const journals = await cluster.list('ConfigMap', {
    namespace: cluster.namespace,
    labelSelector: JOURNAL_LABEL,
    metadataOnly: true,
  });
  return journals.flatMap(({ metadata }) => metadata.annotations?.[SUBJECT] ?? []);
}
