import { deletionCommand } from '../../engine/plan/deletion-command.ts';
import type { Intent } from '../../engine/plan/intent.ts';
import { claimIn, type Binding } from '../../engine/plan/outcome.ts';
import { isBefore } from '../../engine/plan/plan.ts';
import { named, volumeOf, all } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, refOf } from '../../kube/objects/kinds.ts';
import { isParked, PARKING_GATE } from '../../kube/objects/pods.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import type { Workload, KubeObject } from '../../kube/objects/types.ts';
import { areBound } from '../../kube/objects/volumes.ts';
import { isRunning, stoppedReplicas, usesClaim } from '../../kube/objects/workloads.ts';
import { sameJson } from '../../lib/json.ts';
import { type Invocation, type Advice, shell, script } from '../../lib/shell.ts';
import { reversed } from '../../planning/builder.ts';
import { howToScaleDown } from '../../planning/checks/workload.ts';
import { repointing } from '../../planning/repoint.ts';
import { findAnywhere, findLive } from '../../recovery/context.ts';
import { repointsToday } from '../../recovery/cron-jobs.ts';
import { isReplacement } from '../../recovery/sides.ts';
import { setsHiddenValues, type Edit } from '../../steps/edit.ts';
import { definitionOf } from '../../steps/index.ts';
import { isDescribed } from '../../storage/description.ts';
import { fingerprintToStop } from '../../storage/fingerprint.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { retirementOf } from '../../storage/retirement.ts';
import { splitJournal } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { madeClaims, stepsToMendClaims, workloadsOf, type AbandonContext } from './plan.ts';

/**
 * The commands with which the user gets the application running again. They lead to the state before the operation or
 * to the state after it, whichever the cluster is closer to.
 */
export class ManualSteps {
  private readonly intent: Intent;
  private readonly workloads: Workload[];
  /** Whether the commands lead to the state before the operation. */
  private readonly toOriginal: boolean;

  constructor(
    private readonly context: AbandonContext,
    restored: Workload | undefined,
    /** The application has served on a new volume, and nobody has agreed to go back to older data. */
    private readonly keepsWrites: boolean,
  ) {
    this.intent = context.intent;
    this.workloads = [...workloadsOf(context), ...(restored ? [restored] : [])];
    const { rollingBack, reached } = context;
    const expected = rollingBack || isBefore(reached, 'start');
    // In order of priority. If no criterion tells the two states apart, the operation's progress decides.
    const criteria = [
      (toOriginal: boolean) => this.workloadsFor(toOriginal).length > 0,
      (toOriginal: boolean) => this.bindingsFor(toOriginal).every((binding) => this.isBound(binding)),
      (toOriginal: boolean) => this.workloadsFor(toOriginal).some(isRunning),
    ];
    // Of a rolling move's new volumes, only those that a replica has started on are known to be complete.
    this.toOriginal =
      this.intent.workloads.isRolling ||
      this.canOnlyGoBack() ||
      (criteria.find((criterion) => criterion(true) !== criterion(false))?.(true) ?? expected);
  }

  lines(): Advice[] {
    if (this.intent.workloads.isRolling) return this.afterRolling();
    const own = this.workloadsFor(this.toOriginal);
    const binding = this.bindings().flatMap((one) => this.bind(one));
    const repointing = own.flatMap((workload) => this.repoint(workload));
    // Someone may have started the workload during the downtime, on a claim that is half replaced.
    const toStop = binding.length + repointing.length > 0 ? own.filter(isRunning) : [];
    const commands = [
      ...this.deleteOtherWorkloads(),
      ...toStop.flatMap((workload) => howToScaleDown(workload)),
      ...this.removeParkingGates(),
      ...binding,
      ...this.deleteLeftoverClaims(),
      ...repointing,
      ...this.repointCronJobs(),
      ...this.switchSettings(),
      ...this.pointAutoscalers(),
      ...this.start(own.filter((workload) => !isRunning(workload) || toStop.includes(workload))),
    ];
    const kept = this.originalsToKeep().map(
      (original) =>
        `${kindName(original)} and its old claims stay, since a chart or repository has them. Give that the new workload, which removes them.`,
    );
    if (commands.length === 0) return kept;
    if (traitsOf(this.context.stamp).keepsSource)
      return ['To have the source as it was before, in this order:', ...commands];
    const side = this.toOriginal ? 'as they were before it' : 'as it would have left them';
    return [`To have things ${side}${this.exception()}, in this order:`, ...commands, ...kept];
  }

  private exception(): string {
    const { state, stamp } = this.context;
    const isOfOtherSide = (name: string): boolean =>
      !isDescribed(named(state, 'PersistentVolume', name), stamp, this.toOriginal);
    if ([...this.intent.storage.redescribed].some(isOfOtherSide))
      return ', but with each volume in the class and at the address that it has now';
    const isOfSide = sameJson(this.bindings(), this.bindingsFor(this.toOriginal));
    return isOfSide ? '' : ', but with each claim on the volume that it has now';
  }

  /** These commands make no clones and change no chart or repository, so such a migration is not finished by hand. */
  private canOnlyGoBack(): boolean {
    const { replacement, clones } = this.intent.workloads;
    if (!replacement?.stopsOriginal || this.workloadsFor(false).some(isRunning)) return false;
    return this.workloadsFor(true).some((original) => clones || this.hasSource(original));
  }

  private hasSource(object: KubeObject): boolean {
    return allSourcesOf(this.context.state, object).length > 0;
  }

  /** An original that its source still has would come back, on a blank claim, if it or its claim were deleted. */
  private originalsToKeep(): Workload[] {
    const { replacement } = this.intent.workloads;
    if (this.toOriginal || !replacement?.stopsOriginal || replacement.isInPlace) return [];
    return this.workloadsFor(true).filter((original) => this.hasSource(original) && !isRunning(original));
  }

  private afterRolling(): Advice[] {
    const { state } = this.context;
    const isBlank = ({ claim }: Binding): boolean => {
      const live = findLive(state, claim);
      const isMended = stepsToMendClaims(this.context).rest.some(
        (step) => step.action === 'rebind' && step.to.name === claim.name,
      );
      return live !== undefined && !isMended && !this.intent.storage.volumes.has(live.spec.volumeName ?? '');
    };
    const commands = [
      ...this.bindings()
        .filter(isBlank)
        .flatMap((one) => this.bind(one)),
      ...this.deleteLeftoverClaims(),
    ];
    return [
      'Each replica keeps its volumes. One whose swap was half done has its old ones.',
      ...(commands.length > 0 ? ['To tidy up, in this order:', ...commands] : []),
    ];
  }

  private bindings(): Binding[] {
    const { state, rollingBack } = this.context;
    // In a move, leave each claim on the volume that it has now. Both volumes hold the data, and someone may start
    // the application on the present one before these commands are run.
    const leavesClaims = this.keepsWrites || (!rollingBack && this.intent.storage.copies);
    return this.bindingsFor(this.toOriginal).map((binding) => {
      const present = { ...binding, volume: findLive(state, binding.claim)?.spec.volumeName ?? '' };
      const stays = leavesClaims && this.intent.storage.volumes.has(present.volume) && this.isBound(present);
      return stays ? present : binding;
    });
  }

  private bindingsFor(toOriginal: boolean): Binding[] {
    return this.intent.storage.bindings[toOriginal ? 'rollback' : 'forward'];
  }

  private workloadsFor(toOriginal: boolean): Workload[] {
    const { context, workloads } = this;
    return this.intent.workloads.replacement?.stopsOriginal
      ? workloads.filter((workload) => isReplacement(context, workload) !== toOriginal)
      : workloads;
  }

  private isBound({ claim, volume }: Binding): boolean {
    const { state } = this.context;
    const liveClaim = findLive(state, claim);
    const liveVolume = named(state, 'PersistentVolume', volume);
    return liveClaim !== undefined && liveVolume !== undefined && areBound(liveVolume, liveClaim);
  }

  private deleteOtherWorkloads(): Advice[] {
    const own = this.workloadsFor(this.toOriginal);
    return this.workloads
      .filter((workload) => !own.includes(workload) && !this.originalsToKeep().includes(workload))
      .flatMap((workload) => [
        ...this.warnOfEdits(workload),
        ...(workload.kind === 'StatefulSet' ? [shell`kubectl storage retain ${kubectlArgs(workload)}`] : []),
        ...this.detachDependents(),
        deletionCommand(workload, '--cascade=foreground'),
      ]);
  }

  private detachDependents(): Advice[] {
    const patch = JSON.stringify({ metadata: { ownerReferences: null } });
    return this.intent.workloads.dependents.map(
      (dependent) => shell`kubectl patch ${kubectlArgs(dependent)} --type=merge -p ${patch}`,
    );
  }

  /** They are changed only in the `cleanup` stage, so there is nothing to put back before that. */
  private pointAutoscalers(): Advice[] {
    const { plan, reached } = this.context;
    if (this.toOriginal && isBefore(reached, 'cleanup')) return [];
    return this.intent.workloads.autoscalers
      .map((edit) => (this.toOriginal ? reversed(edit, edit.purpose) : edit))
      .flatMap((edit) => definitionOf(edit).kubectl(edit, plan.namespace));
  }

  private warnOfEdits(workload: Workload): string[] {
    const planned = this.intent.workloads.replacement?.originalFingerprint;
    const isEdited = !this.toOriginal && planned !== undefined && planned !== fingerprintToStop(workload);
    return isEdited
      ? [`${kindName(workload)} has been edited since the plan. Make the same edit to its replacement.`]
      : [];
  }

  private removeParkingGates(): Advice[] {
    const template = { spec: { schedulingGates: [{ name: PARKING_GATE, $patch: 'delete' }] } };
    const patch = JSON.stringify({ spec: { replicas: 0, template } });
    return this.workloadsFor(this.toOriginal)
      .filter(({ spec }) => isParked(spec.template.spec))
      .map((workload) => shell`kubectl patch ${kubectlArgs(workload)} -p ${patch}`);
  }

  private bind(binding: Binding): Advice[] {
    const { state } = this.context;
    const { claim, volume } = binding;
    const live = named(state, 'PersistentVolume', volume);
    if (this.isBound(binding)) return [];
    // Abandoning creates it again, reserved for the claim.
    if (this.intent.storage.redescribed.has(volume) && !findLive(state, ref('PersistentVolume', volume)))
      return [shell`kubectl storage rebind pv/${volume} ${claim.name} -n ${claim.namespace ?? ''}`];
    if (!live) return [`pv/${volume}, which ${kindName(claim)} should have, no longer exists.`];
    const { name = '', namespace = '' } = live.spec.claimRef ?? {};
    const holder = findLive(state, ref('PersistentVolumeClaim', name, namespace));
    const occupant = findAnywhere(state, claim);
    const occupantVolume = occupant && volumeOf(state, occupant);
    const isTaken =
      occupant &&
      occupantVolume &&
      areBound(occupantVolume, occupant) &&
      !occupant.metadata.deletionTimestamp;
    const replace = isTaken ? ['--replace'] : [];
    // The rollback had the user's consent, and rebind would ask for it again.
    const discard =
      this.context.rollingBack && !this.keepsWrites && retirementOf(live) ? ['--discard-writes'] : [];
    const there = namespace === claim.namespace ? [] : ['--to-namespace', claim.namespace ?? ''];
    return [
      ...(occupant && !isTaken ? [deletionCommand(occupant)] : []),
      ...(isTaken && occupant.status?.phase !== 'Bound'
        ? [shell`kubectl wait ${kubectlArgs(claim)} --for=jsonpath={.status.phase}=Bound --timeout=2m`]
        : []),
      ...(!holder && live.status?.phase === 'Bound'
        ? [shell`kubectl wait ${kindName(live)} --for=jsonpath={.status.phase}=Released`]
        : []),
      holder && areBound(live, holder)
        ? shell`kubectl storage rename ${kindName(holder)} ${claim.name} -n ${namespace} ${[...there, ...replace]}`
        : shell`kubectl storage rebind ${kindName(live)} ${claim.name} -n ${claim.namespace ?? ''} ${[...replace, ...discard]}`,
    ];
  }

  /** Deletes claims that have no volume, and a copy's temporary claims, since their names would block a later run. */
  private deleteLeftoverClaims(): Advice[] {
    const { state, stamp } = this.context;
    if (traitsOf(stamp).keepsSource) return [];
    const wanted = this.bindings();
    const own = [...this.intent.storage.claims].flatMap(
      (name) => named(state, 'PersistentVolumeClaim', name) ?? [],
    );
    const leftovers = [...new Set([...own, ...madeClaims(this.context)])].filter((claim) => {
      const volume = volumeOf(state, claim);
      if (wanted.some((one) => one.claim.name === claim.metadata.name)) return false;
      if (this.originalsToKeep().some((original) => usesClaim(original, claim.metadata.name))) return false;
      if (!volume || !areBound(volume, claim)) return true;
      return (
        !own.includes(claim) &&
        !wanted.some((one) => one.volume === volume.metadata.name) &&
        !claim.spec.dataSource
      );
    });
    return leftovers.map((claim) => deletionCommand(claim, '--wait=false'));
  }

  private repoint(workload: Workload): Advice[] {
    const { plan } = this.context;
    const [mount] = traitsOf(plan.request).renamesClaim && plan.mounts.length === 1 ? plan.mounts : [];
    if (!mount) return [];
    const ends = this.toOriginal ? [mount.after, mount.before] : [mount.before, mount.after];
    const [from, to] = ends.map((one) => claimIn(one, plan.namespace));
    const edit = from && to && repointing(workload, from.name, to.name);
    return edit
      ? definitionOf(edit).kubectl({ ...edit, changes: edit.changes.slice(1) }, plan.namespace)
      : [];
  }

  private repointCronJobs(): Advice[] {
    const { state, plan } = this.context;
    return all(state, 'CronJob')
      .flatMap((cronJob) => repointsToday({ ...this.context, rollingBack: this.toOriginal }, cronJob))
      .flatMap((step) => definitionOf(step).kubectl(step, plan.namespace));
  }

  /** The ConfigMaps and Services that a migration changes while no pod runs. */
  private switchSettings(): Advice[] {
    const { plan, reached } = this.context;
    if (this.toOriginal && reached === 'prepare') return [];
    return this.intent.workloads.settings
      .map((edit) => (this.toOriginal ? reversed(edit, edit.purpose) : edit))
      .flatMap((edit) =>
        setsHiddenValues(edit)
          ? this.patchFromJournal(edit)
          : definitionOf(edit).kubectl(edit, plan.namespace),
      );
  }

  /** The values may be passwords, so the command takes them from the journal. */
  private patchFromJournal({ object, purpose }: Edit): Invocation {
    const { name, namespace } = splitJournal(this.context.stamp.journal);
    const changes = '.data.plan | fromjson | first(.steps[] | select(.purpose == $step)).changes[]';
    const filter = `reduce (${changes}) as $one ({}; setpath($one.path; $one.${this.toOriginal ? 'from' : 'to'}))`;
    const patch = shell`jq -c --arg step ${purpose} ${filter}`;
    const journal = shell`kubectl get configmap/${name} -n ${namespace} -o json`;
    return shell`kubectl patch ${kubectlArgs(object)} --type=merge -p ${script`"$(${journal} | ${patch})"`}`;
  }

  private replicasOf(workload: Workload): number {
    if (isRunning(workload)) return workload.spec.replicas ?? 1;
    const { replicasToRestore } = this.context;
    const key = workloadKey(refOf(workload));
    const { replacement, starts } = this.intent.workloads;
    const planned = (replacement?.stopsOriginal ? [...starts.forward, ...starts.rollback] : []).find(
      (start) => workloadKey(start.workload) === key,
    );
    return stoppedReplicas(workload) ?? replicasToRestore[key] ?? planned?.replicas ?? 0;
  }

  private start(stopped: Workload[]): Advice[] {
    const down = stopped.filter((workload) => this.replicasOf(workload) > 0);
    const isShared = this.intent.storage.disks.some(({ onlyPodsOf }) => onlyPodsOf);
    const awaited =
      down.length > 0 && stopped.length === this.workloadsFor(this.toOriginal).length && !isShared
        ? this.bindings()
        : [];
    return [
      ...awaited.map(({ claim }) => shell`kubectl storage wait ${kubectlArgs(claim)}`),
      ...down.map(
        (workload) => shell`kubectl scale ${kubectlArgs(workload)} --replicas=${this.replicasOf(workload)}`,
      ),
    ];
  }
}
