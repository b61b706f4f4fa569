import { address, ref, refOf, spell } from '../../model/kinds.ts';
import type { Claim, Workload } from '../../model/objects.ts';
import { bindingsOf, claimIn, movesData, storageOf, volumeIn, type Binding } from '../../model/outcome.ts';
import { isBefore, type PlannedStep } from '../../model/plan.ts';
import { isParked, PARKING_GATE } from '../../model/pods.ts';
import { originalPolicy } from '../../model/protection.ts';
import { workloadKey } from '../../model/release.ts';
import { shell } from '../../model/shell.ts';
import { all, named, volumeOf } from '../../model/snapshot.ts';
import { stampOf } from '../../model/stamp.ts';
import { areBound, policyOf } from '../../model/volumes.ts';
import { isRunning, STOPPED, stoppedReplicas } from '../../model/workloads.ts';
import { definitionOf, type Step } from '../../steps/index.ts';
import { editOf } from '../draft.ts';
import { repointing } from '../repoint.ts';
import { living, lookUpIn, type Situation } from './situation.ts';

function madeClaims({ snapshot, stamp }: Situation): Claim[] {
  return all(snapshot, 'PersistentVolumeClaim').filter((claim) => stampOf(claim, stamp)?.made);
}

function workloadsOf({ snapshot, stamp, plan }: Situation): Workload[] {
  return [...all(snapshot, 'Deployment'), ...all(snapshot, 'StatefulSet')].filter(
    (workload) =>
      !workload.metadata.deletionTimestamp &&
      (stampOf(workload, stamp) ?? plan.locks.some((lock) => spell(lock) === spell(workload))),
  );
}

/** A StatefulSet that was deleted in order to change its templates exists nowhere but in the journal. */
export function stepToRestore({
  plan,
  snapshot,
  undoing,
}: Situation): Extract<PlannedStep, { action: 'create' }> | undefined {
  return (undoing ? plan.undo : plan.steps)
    .filter((step) => step.action === 'create')
    .find(({ object, replaces }) => object.kind === 'StatefulSet' && replaces && !living(snapshot, object));
}

/** Retains every volume, and ends the copies. It neither stops nor starts the application. */
export function stepsToAbandon(situation: Situation): PlannedStep[] {
  const { plan, snapshot, stamp } = situation;
  const volumes = new Set([
    ...plan.mounts
      .flatMap(({ before, after }) => [before, after])
      .map((mount) => named(snapshot, 'PersistentVolume', volumeIn(mount))),
    ...madeClaims(situation).map((claim) => volumeOf(snapshot, claim)),
  ]);
  const retained = [...volumes].flatMap((volume): Step[] => {
    if (!volume || policyOf(volume) === 'Retain') return [];
    return [
      {
        action: 'set-policy',
        volume: volume.metadata.name,
        policy: 'Retain',
        original: originalPolicy(volume) ?? policyOf(volume),
      },
    ];
  });
  const copies = all(snapshot, 'Pod').flatMap((pod): Step[] => {
    const made = stampOf(pod, stamp)?.made;
    return made ? [{ action: 'delete', object: refOf(pod), made, wait: true }] : [];
  });
  const forgotten = workloadsOf(situation).flatMap(
    (workload) =>
      editOf(workload, `Give ${spell(workload)} back into your charge`, [
        [['metadata', 'annotations', STOPPED], null],
      ]) ?? [],
  );
  return [...retained, ...copies, ...forgotten].map((step) => ({ ...step, stage: 'prepare' }));
}

/** Says what to run, by hand, to bring the application up on the side of the operation that is nearer. */
class WayUp {
  private readonly workloads: Workload[];
  /** Whether that side is the one that the operation started from. */
  private readonly back: boolean;

  constructor(
    private readonly situation: Situation,
    restored: Workload | undefined,
  ) {
    this.workloads = [...workloadsOf(situation), ...(restored ? [restored] : [])];
    const { undoing, reached } = situation;
    const expected = undoing || isBefore(reached, 'start');
    const score = (back: boolean): number => {
      const own = this.ofSide(back);
      const holds = bindingsOf(situation.plan, back).every((binding) => this.holds(binding));
      return (
        (own.length > 0 ? 8 : 0) +
        (holds ? 4 : 0) +
        (own.some(isRunning) ? 2 : 0) +
        (back === expected ? 1 : 0)
      );
    };
    this.back = score(true) > score(false);
  }

  lines(): string[] {
    const [retiring, binding, starting] = [
      this.retireOtherSide(),
      this.bindings().flatMap((one) => this.bind(one)),
      this.start(),
    ];
    const commands = [...retiring, ...this.unpark(), ...binding, ...this.dropLeftovers(), ...starting];
    if (commands.length === 0) return [];
    return [
      `To have things ${this.back ? 'as they were before it' : 'as it would have left them'}, in this order:`,
      ...commands,
    ];
  }

  private bindings(): Binding[] {
    return bindingsOf(this.situation.plan, this.back);
  }

  private ofSide(back: boolean): Workload[] {
    const isMigration = this.situation.plan.request.command === 'migrate';
    return this.workloads.filter(
      ({ kind }) => !isMigration || kind === (back ? 'Deployment' : 'StatefulSet'),
    );
  }

  private holds({ claim, volume }: Binding): boolean {
    const { snapshot } = this.situation;
    const [liveClaim, liveVolume] = [living(snapshot, claim), named(snapshot, 'PersistentVolume', volume)];
    return liveClaim !== undefined && liveVolume !== undefined && areBound(liveVolume, liveClaim);
  }

  private retireOtherSide(): string[] {
    const own = this.ofSide(this.back);
    return this.workloads
      .filter((workload) => !own.includes(workload))
      .flatMap((workload) => [
        ...(workload.kind === 'StatefulSet' ? [shell`kubectl storage retain ${address(workload)}`] : []),
        shell`kubectl delete ${address(workload)} --cascade=foreground`,
      ]);
  }

  private unpark(): string[] {
    const patch = JSON.stringify({
      spec: {
        replicas: 0,
        template: { spec: { schedulingGates: [{ name: PARKING_GATE, $patch: 'delete' }] } },
      },
    });
    return this.ofSide(this.back)
      .filter(({ spec }) => isParked(spec.template.spec))
      .map((workload) => shell`kubectl patch ${address(workload)} -p ${patch}`);
  }

  private bind(binding: Binding): string[] {
    const { snapshot } = this.situation;
    const { claim, volume } = binding;
    const live = named(snapshot, 'PersistentVolume', volume);
    if (this.holds(binding)) return [];
    if (!live) return [`pv/${volume}, which ${spell(claim)} should have, no longer exists.`];
    const { name = '', namespace = '' } = live.spec.claimRef ?? {};
    const holder = living(snapshot, ref('PersistentVolumeClaim', name, namespace));
    const occupant = lookUpIn(snapshot, claim);
    const displaced = occupant && volumeOf(snapshot, occupant);
    const isTaken =
      occupant && displaced && areBound(displaced, occupant) && !occupant.metadata.deletionTimestamp;
    const replace = isTaken ? ['--replace'] : [];
    const there = namespace === claim.namespace ? [] : ['--to-namespace', claim.namespace ?? ''];
    return [
      ...(occupant && !isTaken ? [shell`kubectl delete ${address(claim)} --ignore-not-found`] : []),
      holder && areBound(live, holder)
        ? shell`kubectl storage rename ${spell(holder)} ${claim.name} -n ${namespace} ${[...there, ...replace]}`
        : shell`kubectl storage rebind ${spell(live)} ${claim.name} -n ${claim.namespace ?? ''} ${replace}`,
    ];
  }

  /** Claims that have lost their volume or never got one, and those of a copy. Their names would be in the way. */
  private dropLeftovers(): string[] {
    const { plan, snapshot } = this.situation;
    const wanted = this.bindings();
    const own = [...storageOf(plan).claims].flatMap(
      (name) => named(snapshot, 'PersistentVolumeClaim', name) ?? [],
    );
    const leftovers = [...new Set([...own, ...madeClaims(this.situation)])].filter((claim) => {
      const volume = volumeOf(snapshot, claim);
      if (wanted.some((one) => one.claim.name === claim.metadata.name)) return false;
      if (!volume || !areBound(volume, claim)) return true;
      return (
        !own.includes(claim) &&
        !wanted.some((one) => one.volume === volume.metadata.name) &&
        !claim.spec.dataSource
      );
    });
    return leftovers.map((claim) => shell`kubectl delete ${address(claim)} --ignore-not-found --wait=false`);
  }

  private repoint(workload: Workload): string[] {
    const { plan } = this.situation;
    const [mount] = plan.request.command === 'rename' && plan.mounts.length === 1 ? plan.mounts : [];
    const [from, to] = (
      mount ? (this.back ? [mount.after, mount.before] : [mount.before, mount.after]) : []
    ).map((one) => claimIn(one, plan.namespace));
    const edit = from && to && repointing(workload, from.name, to.name);
    return edit
      ? definitionOf(edit).kubectl({ ...edit, changes: edit.changes.slice(1) }, plan.namespace)
      : [];
  }

  private replicasOf(workload: Workload): number {
    const { plan, owed } = this.situation;
    const key = workloadKey(refOf(workload));
    const other = this.workloads.find(
      (one) => one.kind !== workload.kind && plan.request.command === 'migrate',
    );
    const planned =
      plan.request.command === 'migrate'
        ? [...plan.steps, ...plan.undo].find(
            (step) => step.action === 'start' && workloadKey(step.workload) === key,
          )
        : undefined;
    const today = other && isRunning(other) && !this.back ? other.spec.replicas : undefined;
    return (
      stoppedReplicas(workload) ?? owed[key] ?? today ?? (planned?.action === 'start' ? planned.replicas : 0)
    );
  }

  private start(): string[] {
    const own = this.ofSide(this.back);
    const down = own.filter((workload) => !isRunning(workload) && this.replicasOf(workload) > 0);
    const isShared = this.situation.plan.steps.some(
      (step) => step.action === 'await-release' && step.disks.some(({ onlyPodsOf }) => onlyPodsOf),
    );
    const awaited = down.length > 0 && !own.some(isRunning) && !isShared ? this.bindings() : [];
    return [
      ...own.flatMap((workload) => this.repoint(workload)),
      ...awaited.map(({ claim }) => shell`kubectl storage wait ${address(claim)}`),
      ...down.map(
        (workload) => shell`kubectl scale ${address(workload)} --replicas=${this.replicasOf(workload)}`,
      ),
    ];
  }
}

function leftProtected({ plan, protection }: Situation): string[] {
  const suspended = Object.entries(protection).filter(([, { retention }]) => retention);
  const unpausing = plan.steps.flatMap((step) =>
    step.action === 'unpause' ? definitionOf(step).kubectl(step, plan.namespace) : [],
  );
  return [
    ...suspended.map(
      ([name, { retention }]) =>
        `sts/${name} keeps its claims. Its retention policy was ${JSON.stringify(retention)}.`,
    ),
    ...(unpausing.length > 0
      ? ['Last, once the source agrees with the cluster, unpause:', ...unpausing]
      : []),
  ];
}

/** `restored` is the StatefulSet that abandoning creates again. */
export function adviceAfterAbandoning(situation: Situation, restored?: Workload): string[] {
  const wayUp = movesData(situation.plan) ? new WayUp(situation, restored).lines() : [];
  return [...wayUp, ...leftProtected(situation)];
}
