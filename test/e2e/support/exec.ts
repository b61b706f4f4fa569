import { Cluster } from '../../../src/kube/client/cluster.ts';
import { connect } from '../../../src/kube/connection/connect.ts';
import { ref } from '../../../src/kube/objects/kinds.ts';

/** Starts an idle pod of the kind whose commands the lab runs. `$DATA` is the folder of its claim, if it has one. */
export async function startIdlePod(lab, name, claim?) {
  const labels = { 'app.kubernetes.io/managed-by': 'kubectl-storage', 'app.kubernetes.io/component': 'copy' };
  const container = {
    ...{ name: 'idle', image: 'idle', command: ['sleep', '3600'], env: [{ name: 'DATA', value: '/data' }] },
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const volumes = [
    { name: 'data', ...(claim ? { persistentVolumeClaim: { claimName: claim } } : { emptyDir: {} }) },
  ];
  const spec = { restartPolicy: 'Never', containers: [container], volumes };
  await lab.api.create({ kind: 'Pod', metadata: { name, labels }, spec });
  await lab.untilReady(name);
}

/** Returns a function that runs a script in that pod, through the plugin's own client. */
export async function shellIn(lab, name, { kubeconfig } = lab.user, options = {}) {
  const cluster = Cluster.over(await connect({ kubeconfig, ...options }));
  const over = new AbortController();
  lab.defer(() => (over.abort(new Error('The test is over.')), cluster.close()));
  return (script) =>
    cluster.exec(
      ref('Pod', name, lab.namespace),
      { container: 'idle', command: ['sh', '-c', script] },
      over.signal,
    );
}
