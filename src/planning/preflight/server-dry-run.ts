import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { journalConfigMap, journalSecret } from '../../engine/journal/objects.ts';
import { definitionToStart } from '../../engine/plan/objects.ts';
import { oneForEachWorkload } from '../../engine/plan/outcome.ts';
import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import { deniedAmong } from '../../kube/client/access.ts';
import { ApiError, isOverQuota } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, refKey, refOf, sameRef, type Ref, type Write } from '../../kube/objects/kinds.ts';
import { withLabels, type Marks } from '../../kube/objects/metadata.ts';
import { withoutAddressesOf } from '../../kube/objects/services.ts';
import type { KubeObject, StatefulSet, Service } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { asWarning, error, warning, type Finding, withoutRepeats } from '../../lib/findings.ts';
import { mergePatch, sameJson } from '../../lib/json.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import { isOverruled } from '../../steps/edit.ts';
import { definitionOf } from '../../steps/index.ts';
import { fingerprintToStop } from '../../storage/fingerprint.ts';
import { withFieldsOf } from '../../storage/manifests/statefulsets.ts';
import { dryRunName, fillManifest, isPlaceholder } from '../../storage/placeholders.ts';
import { isExclusive, putStamp, splitJournal, type Stamp } from '../../storage/stamp.ts';
import { firstPod } from './first-pod.ts';
import { planAgainAdvice } from '../checks/remainder.ts';

/** Each concurrent request needs its own connection, and a TLS handshake costs more than a dry run. */
const REQUESTS_AT_ONCE = 5;
const LABEL_ADVICE =
  'Change the policy or quota that rejects it. If it demands labels, pass --label KEY=VALUE.';

async function denial(request: Promise<unknown>): Promise<ApiError | undefined> {
  try {
    await request;
    return undefined;
  } catch (thrown) {
    if (thrown instanceof ApiError) return thrown;
    throw thrown;
  }
}

/** The finding for a denial that is about the namespace itself, and not about a policy or a quota. */
function namespaceUnusable({ status, message }: ApiError): Finding | undefined {
  const missing = status === 404 && /^namespaces "([a-z0-9-]+)" not found/.exec(message)?.[1];
  const ending = /in namespace ([a-z0-9-]+) because it is being terminated/.exec(message)?.[1];
  if (missing)
    return error('namespace-missing', `ns/${missing}`, 'It does not exist.', [
      'Check its name, or create it:',
      shell`kubectl create namespace ${missing}`,
    ]);
  if (!ending) return undefined;
  return error('namespace-missing', `ns/${ending}`, 'It is being deleted, so nothing can be created in it.', [
    'Wait until it is gone, and create it again:',
    shell`kubectl wait --for=delete namespace/${ending} --timeout=10m`,
    shell`kubectl create namespace ${ending}`,
  ]);
}

function rejection(object: Ref | KubeObject, what: string, denied: ApiError, fix: Advice | Advice[]) {
  const ofNamespace = namespaceUnusable(denied);
  if (ofNamespace) return [ofNamespace];
  const { message } = denied;
  return [error('admission', kindName(object), `The API server would reject ${what}: ${message}`, fix)];
}

/** What to do about a policy that forbids root, or undefined for any other denial. */
function copyPodAdvice({ message }: ApiError, namespace: string, isProof: boolean): Advice[] | undefined {
  const asOwner = isProof
    ? "The proof runs as root, to write to any disk. Pass --as-owner to run it as the application's user."
    : "The copy runs as root, to preserve the owners of the files. Pass --copy-as-owner to run it as the application's user.";
  if (message.includes('security context constraint')) return [asOwner];
  if (!message.includes('PodSecurity')) return undefined;
  return [
    `${asOwner} Or allow root for the length of the ${isProof ? 'operation' : 'copy'}:`,
    shell`kubectl label namespace ${namespace} --overwrite pod-security.kubernetes.io/enforce=baseline`,
  ];
}

/** The keys of the manifests that a step creates. A final pass needs everything that earlier passes need. */
function manifestsOf(step: PlannedStep): (string | undefined)[] {
  if (step.action === 'copy')
    return step.pass === 'final' ? [step.manifest, step.sender?.manifest, step.sender?.secret] : [];
  if ('claimManifest' in step) return [step.snapshotManifest, step.claimManifest, step.manifest];
  if ('manifests' in step) return Object.values(step.manifests);
  return 'manifest' in step ? [step.manifest] : [];
}

interface DryRunOptions {
  labels?: Marks['labels'];
  /** Absent before the operation has a journal. */
  stamp?: Stamp;
  /** The pods that the steps create are copy pods. */
  createsCopyPods?: boolean;
}

/** Sends writes with `dryRun=All`. Each is tried against the current cluster, without the writes before it. */
export class ServerDryRun {
  private readonly reads = new Map<string, Promise<KubeObject | undefined>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly plan: Plan,
    private readonly options: DryRunOptions,
  ) {}

  async ofJournal(journal: Ref<'ConfigMap'>): Promise<Finding[]> {
    const { objects, ...plan } = this.plan;
    const { labels } = this.options;
    const owner = { ...journal, uid: randomUUID() };
    const stored = [
      journalConfigMap(journal, plan, { plan: JSON.stringify(plan) }, labels),
      journalSecret(journal.name, owner, { objects: JSON.stringify(objects) }, labels),
    ];
    const findings = stored.map(async (object) => {
      const denied = await denial(this.cluster.create(object, { dryRun: true }));
      // The name may be taken: an empty journal is deleted first, and a conflict is reported when the run begins.
      if (!denied || denied.status === 409 || (isOverQuota(denied) && (await this.read(refOf(object)))))
        return [];
      return rejection(object, "the operation's journal", denied, LABEL_ADVICE);
    });
    return (await Promise.all(findings)).flat();
  }

  async ofTakeover(journal: Ref<'ConfigMap'>): Promise<Finding[]> {
    const patch = {
      metadata: { labels: this.options.labels },
      data: { heartbeat: new Date().toISOString() },
    };
    const denied = await denial(this.cluster.patch(journal, patch, { dryRun: true }));
    return denied ? rejection(journal, "a change to the operation's journal", denied, LABEL_ADVICE) : [];
  }

  /** Tries every write of these steps, and one pod of each workload that they start. */
  async ofSteps(steps: PlannedStep[]): Promise<Finding[]> {
    const requests = steps.flatMap((step) => [
      ...definitionOf(step)
        .writes(step)
        .map((write) => () => this.ofWrite(step, write)),
      () => this.ofEdit(step),
      ...manifestsOf(step).map((key) => () => this.ofCreation(step, key)),
      () => this.ofRevision(step),
      () => this.ofPod(step, steps),
    ]);
    const findings = await pLimit(REQUESTS_AT_ONCE).map(requests, (send) => send());
    return withoutRepeats(findings.flat());
  }

  private read(target: Ref): Promise<KubeObject | undefined> {
    const key = refKey(target);
    const read =
      this.reads.get(key) ??
      (isPlaceholder(target.name) ? Promise.resolve(undefined) : this.cluster.get(target));
    this.reads.set(key, read);
    return read;
  }

  private async ofWrite(step: PlannedStep, write: Write): Promise<Finding[]> {
    const definition = definitionOf(step);
    const isTried =
      write.verb === 'patch'
        ? definition.preview !== undefined
        : write.verb === 'delete' && (step.action === 'delete' || step.action === 'replace-volume');
    const live = isTried ? await this.read(write) : undefined;
    if (!live) return [];
    const draft = structuredClone(live);
    definition.preview?.(step, draft);
    const journal = `${this.plan.namespace}/trial`;
    const { command } = this.plan.request;
    if (isExclusive(live))
      putStamp(draft, this.options.stamp ?? { journal, id: randomUUID(), command, epoch: 1 });
    if (write.verb === 'patch' && sameJson(live, draft)) return [];
    const denied = await denial(
      write.verb === 'patch'
        ? this.cluster.patch(write, mergePatch(live, draft), { dryRun: true })
        : this.cluster.delete(live, step.action === 'delete' && step.orphan ? 'Orphan' : 'Background', true),
    );
    if (!denied || denied.status === 404 || denied.status === 409) return [];
    const fix = 'Change the policy or quota that rejects it.';
    return rejection(write, `the step "${definition.describe(step)}"`, denied, fix);
  }

  /** Reports an edit that the new pod needs and that no longer applies. It would fail while the application is down. */
  private async ofEdit(step: PlannedStep): Promise<Finding[]> {
    if (step.action !== 'edit' || !step.beforeStart || !isOverruled(step, await this.read(step.object)))
      return [];
    const { stamp } = this.options;
    const fix = stamp ? planAgainAdvice(stamp) : 'Run it again.';
    return [
      error('plan-outdated', kindName(step.object), 'It has been changed since the plan was made.', fix),
    ];
  }

  /** A Service that is yet to be deleted still holds the addresses that the next of its name asks for. */
  private async withFreeAddresses(step: PlannedStep, manifest: KubeObject): Promise<KubeObject> {
    if (step.action !== 'create' || !step.replaces || manifest.kind !== 'Service') return manifest;
    const holder = step.anyAddress ? manifest : await this.read(step.object);
    return holder ? withoutAddressesOf(holder as Service, manifest as Service) : manifest;
  }

  private async ofCreation(step: PlannedStep, key = ''): Promise<Finding[]> {
    const manifest = this.plan.objects[key];
    if (!manifest) return [];
    const filled = fillManifest(await this.withFreeAddresses(step, manifest), dryRunName);
    const object = withLabels(filled, this.options.labels);
    delete object.metadata.managedFields;
    const denied = await denial(this.cluster.create(object, { dryRun: true }));
    if (!denied) return [];
    // Once the run has begun, its own objects already take up the names and the quota.
    const isUnderWay = this.options.stamp !== undefined;
    const replaces =
      step.action === 'create'
        ? step.replaces
        : step.action === 'roll' || (['copy', 'copy-by-snapshot'].includes(step.action) && isUnderWay);
    if (isOverQuota(denied) || denied.reason === 'AlreadyExists') {
      if (replaces || (isUnderWay && (await this.read(refOf(object))))) return [];
    }
    const isProof = step.action === 'try-proof' || step.action === 'prove-disk';
    const advice =
      step.action === 'copy' || isProof || this.options.createsCopyPods
        ? copyPodAdvice(denied, this.plan.namespace, isProof)
        : undefined;
    return rejection(object, 'it', denied, advice ?? LABEL_ADVICE);
  }

  /** A StatefulSet that has been edited since the plan is saved in a further Secret before it is deleted. */
  private async ofRevision(step: PlannedStep): Promise<Finding[]> {
    const { stamp, labels } = this.options;
    if (!stamp || step.action !== 'delete' || !step.orphan) return [];
    const live = (await this.read(step.object)) as StatefulSet | undefined;
    const saved = Object.values(this.plan.objects).find((object): object is StatefulSet =>
      sameRef(refOf(object), step.object),
    );
    if (!live || !saved) return [];
    const replacement = withFieldsOf(live, saved, step.changes);
    if (fingerprintToStop(replacement) === fingerprintToStop(saved)) return [];
    const journal = { kind: 'ConfigMap' as const, ...splitJournal(stamp.journal), uid: randomUUID() };
    const data = { objects: JSON.stringify([live, live]) };
    const secret = journalSecret(`${journal.name}-trial`, journal, data, labels);
    const denied = await denial(this.cluster.create(secret, { dryRun: true }));
    return denied ? rejection(live, 'the Secret that saves its edits', denied, LABEL_ADVICE) : [];
  }

  /**
   * Tries the first pod of a workload that the step starts. The pod of a new StatefulSet that is not started is tried
   * too, but its rejection is only a warning.
   */
  private async ofPod(step: PlannedStep, steps: PlannedStep[]): Promise<Finding[]> {
    const starts = (object: Ref): boolean =>
      steps.some((one) => one.action === 'start' && one.replicas > 0 && sameRef(one.workload, object));
    if (step.action === 'roll') return this.ofFirstPod(this.plan.objects[step.manifest], steps);
    const isNewSet = step.action === 'create' && step.object.kind === 'StatefulSet' && !step.replaces;
    if (isNewSet && !starts(step.object))
      return (await this.ofFirstPod(this.plan.objects[step.manifest], steps)).map(asWarning);
    if (
      !('awaitReady' in step && 'replicas' in step) ||
      step.replicas === 0 ||
      !oneForEachWorkload(steps).includes(step)
    )
      return [];
    const live = await this.read(step.workload);
    return this.ofFirstPod(definitionToStart(step.workload, live, steps, this.plan.objects), steps);
  }

  private async ofFirstPod(workload: KubeObject | undefined, steps: PlannedStep[]): Promise<Finding[]> {
    if (!workload || !isWorkload(workload)) return [];
    const pod = firstPod(workload);
    // Admission rejects a pod whose ServiceAccount does not exist yet, so leave the account out. The check just before
    // the first stop tries the pod again, with the account.
    if (steps.some((step) => step.action === 'create' && step.object.kind === 'ServiceAccount'))
      pod.spec = { ...pod.spec, serviceAccountName: undefined, serviceAccount: undefined };
    const subject = workload.kind === 'StatefulSet' ? pod : workload;
    const missing = await deniedAmong(this.cluster, [
      { verb: 'create', kind: 'Pod', namespace: pod.metadata.namespace },
    ]);
    if (missing.length > 0) {
      const message = 'You may not create pods, so admission of the new pod was not tried.';
      const fix = 'Ask someone who may create pods to run this with --dry-run=server.';
      return [warning('admission-untested', kindName(subject), message, fix)];
    }
    const denied = await denial(this.cluster.create(pod, { dryRun: true }));
    // The old pod still counts against the quota. The `quota` check allows for that.
    if (!denied || isOverQuota(denied) || denied.reason === 'AlreadyExists') return [];
    const fix = 'Change the pod template, or the policy that rejects it.';
    return rejection(subject, 'the new pod', denied, fix);
  }
}
