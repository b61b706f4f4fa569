import { COMMAND } from '../harness/app-manifests.ts';
import { POD } from '../../lab/annotations.ts';
import { setTimeout as sleep } from 'node:timers/promises';

// The single moves of a migration of the harness's default app, made without the plugin.
export const NEW_CLAIM = 'data-app-0';

export const isBound = ({ status }) => status?.phase === 'Bound';
export const inPhase = (phase) => (object) => object.status?.phase === phase;

export function claim(name, spec = {}, metadata = {}) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, ...metadata },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  };
}

export function pod(name, claimName, spec = {}, metadata = {}) {
  const container = { name: 'main', image: 'busybox:1.37.0', command: COMMAND };
  return {
    kind: 'Pod',
    metadata: { name, ...metadata },
    spec: {
      containers: [{ ...container, volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
      ...spec,
    },
  };
}

export function statefulSet(spec = {}, podSpec = {}, name = 'app') {
  const template = {
    metadata: { labels: { app: 'app' } },
    spec: pod('', '', { volumes: [], ...podSpec }).spec,
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name },
    spec: {
      replicas: 1,
      serviceName: 'app',
      selector: { matchLabels: { app: 'app' } },
      template,
      volumeClaimTemplates: [claim('data')],
      ...spec,
    },
  };
}

export const scale = (lab, kind, replicas) => lab.api.patch(kind, 'app', { spec: { replicas } });

export const setPolicy = (lab, volume, policy) =>
  lab.api.patch('PersistentVolume', volume, { spec: { persistentVolumeReclaimPolicy: policy } });

export const touch = (lab, name) =>
  lab.api.patch('PersistentVolumeClaim', name, {
    metadata: { annotations: { touched: `${Math.random()}` } },
  });

/** Points a volume at a claim by name and uid. Touching the claim spares the wait for the binder's resync. */
export async function pointAt(lab, volume, name) {
  const { uid } = (await lab.api.get('PersistentVolumeClaim', name)).metadata;
  await lab.api.patch('PersistentVolume', volume, {
    metadata: { annotations: { 'pv.kubernetes.io/bound-by-controller': null } },
    spec: { claimRef: { name, uid, resourceVersion: null } },
  });
  // Once is not enough: the binder may hear of the touch before it hears of the patch.
  for (;;) {
    const touched = await touch(lab, name);
    if (isBound(touched)) return touched;
    await sleep(100);
  }
}

/** Moves the app's volume to the claim that a StatefulSet would use. */
export async function swapClaim(lab, app) {
  await lab.api.create(claim(NEW_CLAIM, { volumeName: app.volume }));
  await pointAt(lab, app.volume, NEW_CLAIM);
}

export async function stopApp(lab) {
  await scale(lab, 'Deployment', 0);
  await lab.api.untilAll('Pod', (pods) => pods.length === 0);
}

export const inUseName = ({ spec: { csi } }) => `kubernetes.io/csi/${csi?.driver}^${csi?.volumeHandle}`;

export async function untilReleased(lab, volume) {
  const name = inUseName(await lab.api.get('PersistentVolume', volume));
  await lab.api.untilAll('VolumeAttachment', (all) =>
    all.every(({ spec }) => spec.source.persistentVolumeName !== volume),
  );
  await lab.api.untilAll('Node', (nodes) =>
    nodes.every(({ status }) => !status.volumesInUse?.includes(name)),
  );
}

/** Every state that an object goes through, up to the one that passes `isLast`, or to its deletion. */
export async function record(lab, kind, name, isLast = () => false) {
  const states = [];
  let opened;
  const watching = new Promise((resolve) => (opened = resolve));
  const done = lab.api.untilAll(
    kind,
    ([object]) => {
      opened();
      if (object) states.push(object);
      return (!object || isLast(object)) && states;
    },
    { query: { fieldSelector: `metadata.name=${name}` } },
  );
  await watching;
  return () => done;
}

/** An `edit` for `deployApp` that marks the Deployment as Helm's, with no Helm release behind it. */
export const markedByHelm =
  (lab) =>
  ({ deployment: { metadata } }) => {
    metadata.labels = { ...metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
    metadata.annotations = {
      'meta.helm.sh/release-name': 'app',
      'meta.helm.sh/release-namespace': lab.namespace,
    };
  };

/** Lasts until the pod is replaced. */
export const makeUnready = (lab, name) =>
  lab.api.patch('Pod', name, { metadata: { annotations: { [POD.neverReady]: 'true' } } });
