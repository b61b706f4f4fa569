import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toYaml } from '../support/yaml.ts';
import { PV, PVC } from '../support/expectations.ts';
import { expect } from '../harness/index.ts';

export const NEW_CLAIM = 'pages-wiki-0';

export function untilDeploymentReady(lab, name, replicas = 1) {
  return lab.api.until(
    'Deployment',
    name,
    ({ metadata, status }) =>
      status.observedGeneration === metadata.generation && status.readyReplicas === replicas,
  );
}

/** Release `wiki` of the chart with a Deployment, Ready and seeded. The charts are `./old` and `./new`. */
export async function installWiki(lab, version = 4, values = '') {
  cpSync(new URL('charts', import.meta.url), lab.folder, { recursive: true });
  const helm = (args) => lab.helm(`${args} ${values}`, { version });
  await helm('install wiki ./old');
  await untilDeploymentReady(lab, 'wiki');
  const seed = await lab.data.seed('wiki');
  const volume = (await lab.api.get(PVC, 'wiki')).spec.volumeName;
  return {
    helm,
    volume,
    /** Migrates to what the new chart renders. */
    async migrate(flags = '', newValues = '') {
      const { stdout } = await helm(`upgrade wiki ./new --dry-run=server ${newValues}`);
      return lab.storage(`migrate wiki --to - --yes ${flags}`, { stdin: stdout });
    },
    async expectOnStatefulSet(claim = NEW_CLAIM) {
      const { spec } = await lab.untilReady('wiki-0');
      expect(spec.volumes).toContainEqual({ name: 'pages', persistentVolumeClaim: { claimName: claim } });
      await lab.data.expect(claim, seed);
    },
    async expectOnDeployment() {
      const { spec } = await untilDeploymentReady(lab, 'wiki');
      expect(spec.template.spec.schedulingGates).toBeUndefined();
      expect(await lab.api.find('StatefulSet', 'wiki')).toBeUndefined();
      expect((await lab.api.get(PV, volume)).spec.claimRef.name).toBe('wiki');
      await lab.data.expect('wiki', seed);
    },
  };
}

/** Something has scaled the parked Deployment up, and its pod is never scheduled. */
export async function expectHeldBack(lab, name) {
  const pod = await lab.api.untilAll('Pod', (pods) =>
    pods.find(({ metadata }) => metadata.labels['pod-template-hash'] && metadata.name.startsWith(name)),
  );
  expect(pod.spec.schedulingGates).toEqual([{ name: 'kubectl-storage.io/parked' }]);
}

export function writeChart(lab, folder, objects) {
  mkdirSync(join(lab.folder, folder, 'templates'), { recursive: true });
  writeFileSync(join(lab.folder, folder, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  writeFileSync(join(lab.folder, folder, 'templates/app.yaml'), toYaml(objects));
}
