import { randomUUID } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Api } from '../../lab/api/client.ts';
import type { Result } from './processes.ts';
import type { Sandbox } from './sandbox.ts';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { COMMAND, IMAGE } from './app-manifests.ts';

const FILE = 'seed.txt';

/** Known data on disks: through their folders in the lab, and through a pod on any other cluster. */
export class DiskData {
  constructor(
    private readonly sandbox: Sandbox,
    private readonly kubectl: (args: string[]) => Promise<Result>,
  ) {}

  /** Writes a new random text to the disk that a claim is bound to, and returns it. */
  async seed(claim: string, namespace = this.sandbox.namespace): Promise<string> {
    const api = this.sandbox.api.in(namespace);
    const text = randomUUID();
    const folder = await this.folderOf(api, claim);
    if (folder) await mkdir(folder, { recursive: true }).then(() => writeFile(join(folder, FILE), text));
    else await this.inPod(api, claim, `printf %s ${text} > "$0"`);
    return text;
  }

  async expect(claim: string, text: string | undefined, namespace = this.sandbox.namespace): Promise<void> {
    const api = this.sandbox.api.in(namespace);
    const folder = await this.folderOf(api, claim);
    const reading = folder ? readFile(join(folder, FILE), 'utf8') : this.inPod(api, claim, 'cat "$0"');
    expect(await (folder ? reading.catch(String) : reading), `the data behind pvc/${claim}`).toBe(text);
  }

  private async folderOf(api: Api, name: string): Promise<string | undefined> {
    const claim = await api.get('PersistentVolumeClaim', name);
    expect(claim.status?.phase, `the phase of pvc/${name}`).toBe('Bound');
    const { metadata, spec } = await api.get('PersistentVolume', `${claim.spec.volumeName}`);
    expect(spec.claimRef?.uid, `the claimRef of the volume of pvc/${name}`).toBe(claim.metadata.uid);
    const { simulation } = this.sandbox.cluster;
    return simulation && join(simulation.layout.disks, metadata.name);
  }

  private async inPod(api: Api, claim: string, script: string): Promise<string> {
    const pods = await api.list('Pod', { fieldSelector: 'status.phase=Running' });
    const user = pods.find((pod) => !pod.metadata.deletionTimestamp && mountPathOf(pod, claim));
    const pod = user ?? (await startReader(api, claim));
    const { name } = pod.metadata;
    try {
      const command = ['sh', '-c', script, `${mountPathOf(pod, claim)}/${FILE}`];
      return (await this.kubectl(['exec', '-n', `${api.namespace}`, name, '--', ...command])).stdout;
    } finally {
      if (!user) await api.remove('Pod', name).then(() => api.untilGone('Pod', name));
    }
  }
}

function mountPathOf({ spec }: Pod, claim: string): string | undefined {
  const volume = spec.volumes?.find(
    ({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === claim,
  );
  return spec.containers[0]?.volumeMounts?.find(({ name }) => name === volume?.name)?.mountPath;
}

/** A pod for a disk that no other has mounted. */
async function startReader(api: Api, claimName: string): Promise<Pod> {
  const name = `reader-${randomUUID().slice(0, 8)}`;
  const container = {
    name,
    image: IMAGE,
    command: COMMAND,
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName } }];
  await api.create({ kind: 'Pod', metadata: { name }, spec: { containers: [container], volumes } });
  return api.until('Pod', name, ({ status }) => status?.phase === 'Running');
}
