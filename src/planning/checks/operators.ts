import type { PlannedStep } from '../../engine/plan/plan.ts';
import { type ClusterState, named, all } from '../../kube/objects/cluster-state.ts';
import { apiGroup, kindName, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { claimTemplatesOf } from '../../kube/objects/statefulsets.ts';
import type {
  KubeObject,
  Claim,
  Pod,
  OwnerReference,
  Custom,
  StatefulSet,
} from '../../kube/objects/types.ts';
import { error, type Finding, warning } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { nextInSource } from '../source-change.ts';
import { argoName } from '../../storage/owners/marks.ts';
import {
  operatingOwnerOf,
  pausableOwnerOf,
  type Setting,
  settingsInWords,
  settingsCommand,
  sizeFieldOf,
  settingsToChange,
} from '../../storage/owners/operators.ts';
import { isPaused, setPauseCommand, pauseField } from '../../storage/owners/pause.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';

/** The operators that own pods with no StatefulSet between, and what each does instead of our commands. */
const POD_OWNERS = [
  {
    product: 'CloudNativePG',
    owner: { group: 'postgresql.cnpg.io', kind: 'Cluster' },
    growing: 'raise spec.storage.size of the Cluster, or spec.walStorage.size',
    moving:
      'set spec.storage.storageClass, and replace the instances one at a time with the primary last, as "Re-creating storage" in its manual describes',
  },
  {
    product: 'Strimzi',
    owner: { group: 'core.strimzi.io', kind: 'StrimziPodSet' },
    growing: 'raise the size under spec.storage of the KafkaNodePool, or in the Kafka if it has no pools',
    moving:
      'add a KafkaNodePool that has it, move the partitions there with a KafkaRebalance in remove-brokers mode, and delete the old pool',
  },
];

function podOwnerOf({ kind, metadata }: KubeObject): (typeof POD_OWNERS)[number] | undefined {
  const owners = kind === 'Pod' ? (metadata.ownerReferences ?? []) : [];
  return POD_OWNERS.find(({ owner }) =>
    owners.some((one) => one.kind === owner.kind && apiGroup(one.apiVersion) === owner.group),
  );
}

/** Strimzi creates a pod again even while its Kafka is paused, and neither operator has a replica count to set to 0. */
export function operatorOwnsPod(pod: KubeObject, claim: Claim): Finding | undefined {
  const known = podOwnerOf(pod);
  if (!known) return undefined;
  const message = `${known.product} runs ${kindName(pod)} on it without a StatefulSet, so this plugin cannot stop that pod.`;
  return error('controller-owned', kindName(claim), message, [
    `Use the procedure of ${known.product}. For a larger disk, ${known.growing}.`,
    `For another class, ${known.moving}.`,
  ]);
}

/** Growing a claim stops no pod, and may be the only way to bring back one whose disk is full. So it is not refused. */
export function operatorGrowsClaim(pods: Pod[], claim: Claim): Finding[] {
  const [known] = pods.flatMap((pod) => podOwnerOf(pod) ?? []);
  if (!known) return [];
  const message = `${known.product} manages it, and will go on asking for the old size.`;
  return [
    warning(
      'controller-owned',
      kindName(claim),
      message,
      `To have it grow all its claims, ${known.growing}.`,
    ),
  ];
}

function describeOwner({ kind, name, apiVersion }: OwnerReference): string {
  return `The operator behind ${kind} ${name} (${apiVersion})`;
}

/** For a change to the workload's name, kind or pods, which its operator would undo however long it was paused. */
export function notOperated(workload: KubeObject): Finding[] {
  const owner = operatingOwnerOf(workload);
  if (!owner) return [];
  const message = `${describeOwner(owner)} owns it, and would undo the change.`;
  const fix = `Make the change through ${kindName(owner)}, if its operator allows.`;
  return [error('controller-owned', kindName(workload), message, fix)];
}

export function operatorResourceOf(state: ClusterState, workload: KubeObject): Custom | undefined {
  const owner = pausableOwnerOf(workload);
  return owner && named(state, owner.kind, owner.name);
}

export function cannotPauseOperator(workload: KubeObject, owner: OwnerReference): Finding {
  const why = pausableOwnerOf(workload)
    ? 'you may not read that, or it is gone'
    : 'this plugin knows no way to pause it';
  const message = `${describeOwner(owner)} owns it and would undo the change, and ${why}.`;
  const fix = `Pause ${kindName(owner)} as its operator's manual describes, or stop the operator, in a way that no sync undoes. Then run again with --source-paused.`;
  return error('controller-owned', kindName(workload), message, fix);
}

/** Checks that an operator which the user had paused, and which the plan therefore does not, is still paused. */
export function operatorsStayPaused(state: ClusterState, steps: PlannedStep[]): Finding[] {
  const changed = steps.flatMap((step) => {
    if (step.action === 'stop' || step.action === 'evict') return step.workload;
    return step.action === 'delete' && step.orphan ? step.object : [];
  });
  return changed.flatMap(({ kind, name }) => {
    const workload = named(state, kind, name);
    const resource = workload && operatorResourceOf(state, workload);
    if (!resource || isPaused(resource)) return [];
    const object = refOf(resource);
    if (steps.some((step) => step.action === 'pause' && sameRef(step.object, object))) return [];
    const message =
      'It is not paused, as it was when the plan was made, and its operator would undo the change.';
    return error('cannot-pause', kindName(resource), message, setPauseCommand(object, pauseField(object)[1]));
  });
}

/** For a request that changes more than a size, of a StatefulSet whose operator accepts only that. */
export function templateStaysWithOperator(statefulSet: KubeObject): Finding {
  const message =
    'Its operator accepts no change of a claim template but a larger size, so a new replica will still get the old storage.';
  return warning('template-kept', kindName(statefulSet), message, 'Run this again after adding replicas.');
}

/** The shards of a Prometheus get their claim templates from one field. These have other templates than `changed`. */
export function shardsLeftBehind(state: ClusterState, resource: Custom, changed: StatefulSet): StatefulSet[] {
  const fieldsOf = (one: StatefulSet): unknown[] =>
    claimTemplatesOf(one).map((template) => sizeFieldOf(resource, one.metadata.name, template));
  return all(state, 'StatefulSet').filter(
    (one) =>
      one.metadata.name !== changed.metadata.name &&
      operatorResourceOf(state, one) === resource &&
      sameJson(fieldsOf(one), fieldsOf(changed)) &&
      !sameJson(settingsToChange(resource, one), settingsToChange(resource, changed)),
  );
}

export function templateShared(resource: Custom, shard: StatefulSet): Finding {
  const message = `It gets its claim template from the same field of ${kindName(resource)}, and its operator would delete it and its pods to change that.`;
  return error('template-shared', kindName(shard), message, 'Give it the same change before finish.');
}

/** What to do so that the resource has these settings, and keeps them. */
export function howToChangeOwner(
  state: ClusterState,
  resource: Custom,
  settings: Setting[],
  shards: StatefulSet[] = [],
): Advice[] {
  const source = allSourcesOf(state, resource).at(-1);
  const instruction = `${settingsInWords(settings)} for ${kindName(resource)}`;
  const first =
    shards.length > 0
      ? [`First give ${shards.map(kindName).join(', ')} the same change, if you have not.`]
      : [];
  if (!source) return [...first, `Next: ${instruction}:`, settingsCommand(resource, settings)];
  if (source.kind !== 'Application') return [...first, nextInSource(source, instruction)];
  return [
    ...first,
    `${nextInSource(source, instruction)} Sync it by hand, since its automated sync is paused:`,
    shell`argocd app sync ${argoName(source)}`,
  ];
}
