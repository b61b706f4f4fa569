import { claim, pod } from '../support/by-hand.ts';

// On one node, nothing but the plugin keeps a second pod off a ReadWriteOnce volume.
const ON_ONE_NODE = { nodeSelector: { 'kubernetes.io/hostname': 'node-1' } };

export function claimManifest(name, { accessMode, className, size }) {
  return claim(name, {
    accessModes: [accessMode],
    storageClassName: className,
    resources: { requests: { storage: size } },
  });
}

/** What the application's owner would apply today. With no `claim`, each replica has its own. One that `roams` has any node. */
export function manifestsOf({
  kind,
  name,
  template,
  claim,
  storage,
  replicas,
  edit,
  retention,
  immutable,
  roams,
}) {
  const { spec } = pod('', claim, { ...(!roams && ON_ONE_NODE), ...(!claim && { volumes: [] }) });
  for (const volume of [...spec.volumes, ...spec.containers[0].volumeMounts]) volume.name = template;
  spec.containers[0].env = [{ name: 'EDIT', value: edit }];
  const ofKind =
    kind === 'Deployment'
      ? { strategy: { type: 'Recreate' } }
      : { ...immutable, persistentVolumeClaimRetentionPolicy: retention };
  const workload = {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, labels: { app: 'app', edit } },
    spec: {
      replicas,
      selector: { matchLabels: { app: 'app' } },
      template: { metadata: { labels: { app: 'app' } }, spec },
      ...ofKind,
    },
  };
  return claim ? [claimManifest(claim, storage), workload] : [workload];
}

export function apply(lab, items) {
  return lab.kubectl('apply --validate=false -f -', {
    stdin: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
}

/** Another user of a claim: a bare pod, or with `replicas` a Deployment. It only reads, so it is no second writer. */
export function readerOf(claimName, replicas) {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName, readOnly: true } }];
  const reader = pod('reader', claimName, { ...ON_ONE_NODE, volumes }, { labels: { app: 'reader' } });
  reader.spec.containers[0].volumeMounts[0].readOnly = true;
  if (replicas === undefined) return reader;
  const { labels } = reader.metadata;
  const template = { metadata: { labels }, spec: reader.spec };
  return {
    kind: 'Deployment',
    metadata: { name: 'reader' },
    spec: { replicas, strategy: { type: 'Recreate' }, selector: { matchLabels: labels }, template },
  };
}
