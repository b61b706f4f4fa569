// Starts the application of a rehearsal, and has its pod check the records.
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { diagnose, whyNotReady } from '../../kube/client/diagnosis.ts';
import { TimedOut, until, type Wait } from '../../kube/client/until.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, type Ref, refOf } from '../../kube/objects/kinds.ts';
import { isFinished, isUp } from '../../kube/objects/pods.ts';
import type { KubeObject, Pod } from '../../kube/objects/types.ts';
import { Failure } from '../../lib/errors.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { readWhole } from '../../planning/preflight/read-whole.ts';
import type { Anchor } from './anchor.ts';
import { containerState, Logs } from './logs.ts';
import { claimManifest, CONTAINER, deploymentManifest, type Design, probeManifest } from './manifests.ts';
import { isOwn, namesOf } from './marks.ts';
import { type Acknowledged, type Check, faultIn } from './records.ts';
import { Removal } from './removal.ts';
import { whyNotScratch } from './volumes.ts';
import { withGutter } from '../../lib/gutter.ts';

const WILL_NOT_START = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const LOG_LINES_SHOWN = 5;

/** A failure whose message quotes nothing from the cluster, so a report may have it. */
export class Fault extends Failure {}

/** The image cannot be pulled, or cannot run the application. */
export class UnusableImage extends Fault {
  constructor(image: string, why: string) {
    super(`The image ${image} ${why}.`, [
      'Pass --image with one that has sh, BusyBox or the GNU tools, and rsync.',
    ]);
  }
}

/** What decides the user and the resources of the application's pod. */
export async function readNamespace(cluster: Cluster, namespace: string): Promise<ClusterState> {
  const state = await readClusterState(cluster, {
    namespace,
    kinds: ['ResourceQuota', 'LimitRange'],
    targets: [],
  });
  return { ...state, whole: await readWhole(cluster, [ref('Namespace', namespace)]) };
}

export class Application {
  workload: Ref<'Deployment' | 'StatefulSet'>;
  claim: string;
  private readonly logs: Logs;
  private readonly ended = new AbortController();

  constructor(
    private readonly cluster: Cluster,
    private readonly anchor: Anchor,
    private readonly design: Design,
    private readonly limits: Pick<Wait, 'timeoutMs' | 'signal'>,
  ) {
    const { workload, claim } = namesOf(design.id);
    this.workload = ref('Deployment', workload, design.namespace);
    this.claim = claim;
    this.logs = new Logs(cluster, design, this.ended.signal);
  }

  /** The pods that have acknowledged records so far. */
  get writers(): Acknowledged[] {
    return [...this.logs.writers.values()];
  }

  close(): void {
    this.ended.abort();
  }

  async start(): Promise<void> {
    const { cluster, design } = this;
    await this.awaitServiceAccount();
    const state = await readNamespace(cluster, design.namespace);
    const claim = await this.create(claimManifest(design));
    await this.probe(await this.create(probeManifest(state, design)), claim);
    await this.create(deploymentManifest(state, design));
  }

  /**
   * Waits until the pod has read every record once more, and throws if any is lost, damaged or from a second writer.
   * `isTailKnown` is false if a pod has gone whose log was not read to its end.
   */
  async check(): Promise<{ records: number; isTailKnown: boolean }> {
    const { logs } = this;
    const before = new Map(this.writers.map(({ writer, last }) => [writer, last]));
    let check: Check | undefined;
    const outstanding = (): string | undefined => {
      const found = this.latestCheck();
      if (typeof found === 'string') return found;
      check = found;
      return found.number > (before.get(found.writer) ?? 0)
        ? undefined
        : 'the application is checking its records';
    };
    await until({ ...this.limits, informers: [logs.pods, logs], outstanding }).catch((error: unknown) =>
      this.explain(error),
    );
    const fault = check && faultIn(check, this.writers);
    if (fault) throw new Fault(fault);
    const closed = [...logs.ofPods.values()].filter(({ isClosed }) => isClosed);
    const isTailKnown = closed.every(({ isComplete }) => isComplete);
    for (const log of closed) log.isComplete = true;
    return { records: check?.total ?? 0, isTailKnown };
  }

  private get pods(): Pod[] {
    return this.logs.pods.items.filter((pod) => this.logs.isWriter(pod));
  }

  /** The running pod's last check, or else what is still being waited for. */
  private latestCheck(): Check | string {
    const [first] = this.pods;
    const pod = this.pods.find(isUp);
    if (!pod)
      return first ? `${kindName(first)} is not Ready: ${whyNotReady(first)}` : 'the application has no pod';
    const log = this.logs.ofPods.get(pod.metadata.uid);
    if (log?.hasFailed) throw new Fault('The application cannot write to its disk.');
    const other = [...this.logs.ofPods.values()].find((one) => one !== log && !one.isClosed);
    if (other) return `${kindName(other.pod)} has not ended`;
    if (log?.error) return `the log of ${kindName(pod)} cannot be read: ${log.error}`;
    return log?.check ?? `${kindName(pod)} has not yet checked its records`;
  }

  private async explain(error: unknown): Promise<never> {
    if (!(error instanceof TimedOut || error instanceof Fault)) throw error;
    const [pod] = this.pods;
    const query = { container: CONTAINER, tailLines: LOG_LINES_SHOWN };
    const log = pod ? await this.cluster.logTail(refOf(pod), query).catch(() => '') : '';
    const lines = log.split('\n').filter(Boolean).map(withGutter);
    const subject = pod ?? (await this.cluster.get(this.workload));
    error.next.push(...(subject ? await diagnose(this.cluster, subject) : []));
    if (pod && isUp(pod) && lines.length > 0) error.next.push('Its last log lines:', ...lines);
    throw error;
  }

  /** A request whose answer was lost conflicts with itself when it is sent again. */
  private async create<T extends KubeObject>(object: T): Promise<KubeObject> {
    const live =
      (await ignoreStatus([409], this.cluster.create(object))) ?? (await this.cluster.get(refOf(object)));
    if (live && isOwn(live, this.design)) return live;
    throw new Fault(`${kindName(object)} exists already, and is not of this rehearsal.`);
  }

  /** Admission refuses every pod of a new namespace until a controller has made this account. */
  private async awaitServiceAccount(): Promise<void> {
    if (this.anchor.object.kind !== 'Namespace') return;
    const accounts = this.cluster.informer('ServiceAccount', this.design.namespace);
    const outstanding = (): string | undefined =>
      accounts.find('default') ? undefined : 'the new namespace has no ServiceAccount';
    await until({ ...this.limits, informers: [accounts], outstanding });
  }

  private async probe(created: KubeObject, claim: KubeObject): Promise<void> {
    const { cluster, design, limits } = this;
    const { pods } = this.logs;
    const live = (): Pod | undefined =>
      pods.items.find(({ metadata }) => metadata.uid === created.metadata.uid);
    const outstanding = (): string | undefined => {
      const pod = live();
      const { waiting, terminated } = (pod && containerState(pod)) ?? {};
      if (WILL_NOT_START.includes(waiting?.reason ?? ''))
        throw new UnusableImage(design.image, 'cannot be pulled');
      if (terminated?.exitCode === 0) return undefined;
      if (pod && isFinished(pod) && (!terminated || terminated.reason === 'ContainerStatusUnknown'))
        throw new Fault(`${kindName(pod)} was evicted.`);
      if (terminated) throw new UnusableImage(design.image, `ended with exit status ${terminated.exitCode}`);
      return `${kindName(created)} has not run${pod ? `: ${whyNotReady(pod)}` : ''}`;
    };
    await until({ ...limits, informers: [pods], outstanding }).catch(async (error: unknown) => {
      if (error instanceof TimedOut || error instanceof Fault)
        error.next.unshift(
          ...(await diagnose(cluster, claim)),
          ...(await diagnose(cluster, live() ?? created)),
        );
      throw error;
    });
    await this.assertScratch(claim);
    await new Removal(cluster, this.anchor, limits).removePods();
  }

  private async assertScratch(claim: KubeObject): Promise<void> {
    const volumes = await this.cluster.list('PersistentVolume');
    const volume = volumes.find(({ spec }) => spec.claimRef?.uid === claim.metadata.uid);
    const why = volume
      ? whyNotScratch(volume, this.design, claim.metadata.creationTimestamp, volumes)
      : 'it has gone';
    if (why) throw new Fault(`Nothing was written to the volume of ${kindName(claim)}, since ${why}.`);
  }
}
