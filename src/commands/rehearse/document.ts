// The report of `-o json`, which is meant to be attached to a bug. Each field is picked by name: a class's parameters,
// a server's address and any message from the cluster can hold a secret, so none of them is here.
import { all, type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { groupBy } from '../../lib/lists.ts';
import { driverOf } from '../../planning/topology.ts';
import { flagsOf } from './move-flags.ts';
import type { RehearsalPlan } from './plan.ts';
import { type Row, STEPS } from './rows.ts';
import { costOf, describeSteps, flagsNeeded } from './view.ts';

function describeClass(state: ClusterState, name: string): object {
  const storageClass = named(state, 'StorageClass', name);
  const {
    provisioner,
    reclaimPolicy,
    volumeBindingMode,
    allowVolumeExpansion,
    parameters = {},
  } = storageClass ?? {};
  const { attachRequired, fsGroupPolicy, seLinuxMount } =
    named(state, 'CSIDriver', driverOf(storageClass))?.spec ?? {};
  return {
    name,
    provisioner,
    reclaimPolicy,
    volumeBindingMode,
    allowVolumeExpansion,
    parameterNames: Object.keys(parameters),
    driver: { attachRequired, fsGroupPolicy, seLinuxMount },
  };
}

/** Each kind of node once, with no name or address. */
function describeNodes(state: ClusterState): object[] {
  const kinds = all(state, 'Node').map(({ status }) => {
    const { kubeletVersion, containerRuntimeVersion, osImage, kernelVersion, architecture } =
      status?.nodeInfo ?? {};
    return { kubeletVersion, containerRuntimeVersion, osImage, kernelVersion, architecture };
  });
  return [...groupBy(kinds, (kind) => [JSON.stringify(kind)]).values()].map((same) => ({
    ...same[0],
    count: same.length,
  }));
}

export function planDocument(plan: RehearsalPlan): object {
  const { id, state, className, toClass, snapshotClass, findings } = plan;
  return {
    id,
    classes: [...new Set([className, toClass])].map((name) => describeClass(state, name)),
    snapshotClass,
    flags: flagsOf(plan.workarounds),
    nodes: describeNodes(state),
    cost: costOf(plan),
    findings: findings.map(({ id, severity, object }) => ({ id, severity, object })),
  };
}

/** A step that has no row yet is `planned`, or `not-started` once the rehearsal has begun. */
export function stepsDocument(plan: RehearsalPlan, rows?: Row[]): object {
  const descriptions = describeSteps(plan);
  const steps = STEPS.map((step) => {
    const reason = plan.unsupported[step];
    const pending = rows ? 'not-started' : 'planned';
    const row = rows?.find((one) => one.step === step) ?? {
      result: reason ? 'unsupported' : pending,
      reason,
    };
    return { step, description: reason ? undefined : descriptions[step], ...row, message: undefined };
  });
  return { steps, needs: rows && flagsNeeded(rows) };
}
