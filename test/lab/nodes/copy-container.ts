import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { selects } from '../../../src/kube/objects/selectors.ts';
import type { Container, LabelSelector } from '../../../src/kube/objects/types.ts';
import { Api } from '../api/client.ts';
import { persist } from '../api/reconcile.ts';
import { traitsOf, type Traits } from '../driver/classes.ts';
import type { Mount } from './mounts.ts';
import { IS_ROOT, PRETEND_CHOWN } from './ownership.ts';
import { PodRun } from './pod-run.ts';

const TERMINATION_LOG = '/dev/termination-log';

interface Policy {
  spec: { podSelector: LabelSelector; ingress?: unknown[] };
}

/** What a container runtime would set up for a copy pod, in a folder of its own. */
export class CopyContainer {
  readonly folder: string;
  private readonly spec: Container;

  constructor(
    private readonly run: PodRun,
    private readonly mounts: Mount[],
  ) {
    this.spec = run.pod.spec.containers[0] ?? { name: '' };
    this.folder = mkdtempSync(join(run.machine.world.layout.root, 'pod-'));
    chmodSync(this.folder, 0o777);
  }

  get message(): string | undefined {
    const file = join(this.folder, 'termination-log');
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  }

  /** The words that run a command as the pod's user. Only root can be another. */
  get asUser(): string[] {
    const { runAsUser, runAsGroup = 0 } = this.spec.securityContext ?? {};
    const { fsGroup, supplementalGroups = [] } = this.run.pod.spec.securityContext ?? {};
    const groups = [runAsGroup, fsGroup ?? [], supplementalGroups].flat().join();
    // An access point lets an application of any user act as the one owner.
    const isSquashed = this.traits.owners && this.run.pod.spec.restartPolicy === 'Always';
    return runAsUser && IS_ROOT && !isSquashed
      ? ['setpriv', `--reuid=${runAsUser}`, `--regid=${runAsGroup}`, `--groups=${groups}`]
      : this.traits.owners && IS_ROOT
        ? ['setpriv', '--bounding-set=-chown']
        : [];
  }

  /** Shell functions to put before the script, which imitate the volume that the pod writes. */
  get preamble(): string {
    const { owners, hangs } = this.traits;
    const isHanging = this.spec.env?.some(({ name, value }) => name === 'PASS' && value === hangs);
    return (owners ? '' : PRETEND_CHOWN) + (isHanging ? 'sync() { sleep 86400; }\n' : '');
  }

  private get traits(): Traits {
    return traitsOf(this.mounts.find(({ readOnly }) => !readOnly)?.volume);
  }

  /** The container's variables, with each mount path replaced by a local folder. */
  async variables(): Promise<Record<string, string>> {
    const paths = new Map([[TERMINATION_LOG, join(this.folder, 'termination-log')]]);
    for (const { name, mountPath, subPath = '' } of this.spec.volumeMounts ?? [])
      paths.set(mountPath, join(await this.folderOf(name), subPath));
    const address = await this.listeningAddress();
    const values = (this.spec.env ?? []).map(({ name, value = '', valueFrom }) => [
      name,
      valueFrom?.fieldRef?.fieldPath === 'status.podIP' ? address : (paths.get(value) ?? value),
    ]);
    return {
      TMPDIR: paths.get('/tmp') ?? this.folder,
      ...(Object.fromEntries(values) as Record<string, string>),
    };
  }

  private get api(): Api {
    return this.run.machine.world.api.in(this.run.pod.metadata.namespace);
  }

  private async folderOf(volumeName: string): Promise<string> {
    const { volumes, securityContext } = this.run.pod.spec;
    const mount = this.mounts.find(({ names }) => names.includes(volumeName));
    if (mount && !mount.readOnly && securityContext?.fsGroup !== undefined && IS_ROOT) {
      chownSync(mount.folder, -1, securityContext.fsGroup);
      chmodSync(mount.folder, statSync(mount.folder).mode | 0o2770);
    }
    // Root can open any folder here, so one that SELinux denies is one that does not exist.
    if (mount) return mount.isDenied ? join(this.folder, 'denied') : mount.folder;
    const folder = join(this.folder, volumeName);
    mkdirSync(folder);
    chmodSync(folder, 0o777);
    const name = volumes?.find((volume) => volume.name === volumeName)?.secret?.secretName;
    const secret = name
      ? await persist(this.run.machine.world, () => this.api.find('Secret', name))
      : undefined;
    for (const [key, value] of Object.entries(secret?.data ?? {}))
      writeFileSync(join(folder, key), value, 'base64');
    return folder;
  }

  /** Under a NetworkPolicy that admits nothing, the pod listens where no other pod looks for it. */
  private async listeningAddress(): Promise<string> {
    const { address } = this.run.history;
    if (!this.spec.env?.some(({ valueFrom }) => valueFrom)) return address;
    const listed = await persist(this.run.machine.world, () => this.api.list('NetworkPolicy'));
    const policies = (listed as unknown as Policy[]).filter(({ spec }) =>
      selects(spec.podSelector, this.run.pod.metadata.labels),
    );
    const isIsolated = policies.length > 0 && policies.every(({ spec }) => !spec.ingress?.length);
    return isIsolated ? address.replace(/^127\.\d+/, '127.254') : address;
  }
}
