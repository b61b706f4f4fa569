import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { expectExit } from '../e2e/support/expectations.ts';
import { claim, statefulSet } from '../e2e/support/by-hand.ts';
import { Api } from '../lab/api/client.ts';

/** The least that Kubernetes needs: scale to 0, see the attachment go, scale to 1. */
export async function floor(lab, app, proxy) {
  const { server } = parse(readFileSync(proxy.kubeconfig, 'utf8')).clusters[0].cluster;
  const api = new Api({ ...lab.user.connection, server }, lab.namespace);
  const detached = api.untilAll(
    'VolumeAttachment',
    (all) => !all.some(({ spec }) => spec.source.persistentVolumeName === app.volume),
  );
  await api.patch('Deployment', 'app', { spec: { replicas: 0 } });
  await detached;
  await api.patch('Deployment', 'app', { spec: { replicas: 1 } });
}

export function plugin(claims: string) {
  return async (lab, _, via) =>
    expectExit(await lab.storage(`migrate app --claims ${claims} --yes`, { via }));
}

const SWAP = `
kubectl patch pv "$PV" --type=merge -p '{"metadata":{"annotations":{"pv.kubernetes.io/bound-by-controller":null}},"spec":{"claimRef":{"name":"data-app-0","uid":"'"$uid"'","resourceVersion":null}}}'
until kubectl annotate pvc data-app-0 --overwrite touched=$RANDOM &&
  kubectl wait pvc/data-app-0 '--for=jsonpath={.status.phase}=Bound' --timeout=200ms; do :; done`;

/** What a careful operator would script with kubectl: the same order and evidence, with all it can do beforehand. */
export function runbook(claims: string) {
  return async (lab, app, via) => {
    const renames = claims === 'rename';
    const { template } = structuredClone(app.deployment.spec);
    if (renames) template.spec.volumes = [];
    const { storageClassName } = (await lab.api.get('PersistentVolume', app.volume)).spec;
    const items = [
      statefulSet({ replicas: 0, template, ...(!renames && { volumeClaimTemplates: [] }) }),
      ...(renames ? [claim('data-app-0', { volumeName: app.volume, storageClassName })] : []),
    ];
    const script = `
kubectl patch pv "$PV" -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'
kubectl create -f -
uid=$(kubectl get pvc data-app-0 --ignore-not-found -o 'jsonpath={.metadata.uid}')
attachment=$(kubectl get volumeattachment -o "jsonpath={.items[?(@.spec.source.persistentVolumeName=='$PV')].metadata.name}")
kubectl patch deploy app --type=merge -p '{"spec":{"replicas":0}}'
kubectl wait --for=delete "pod/$POD" --timeout=5m
${renames ? SWAP : ''}
kubectl wait --for=delete "volumeattachment/$attachment" --timeout=5m
test -z "$(kubectl get node "$NODE" -o 'jsonpath={.status.volumesInUse}')"
test -z "$(kubectl get pod -l app=app -o name)"
kubectl patch sts app --type=merge -p '{"spec":{"replicas":1}}'`;
    const env = { PV: app.volume, POD: app.pod.metadata.name, NODE: app.pod.spec.nodeName };
    const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    expectExit(await lab.spawn('bash', ['-ec', script], { via, env, stdin }).result);
  };
}
