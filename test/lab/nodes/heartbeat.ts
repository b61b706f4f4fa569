import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from '../../../src/kube/objects/types.ts';
import { timestamp } from '../api/events.ts';
import { persist } from '../api/reconcile.ts';
import type { Machine } from './machine.ts';

const LEASE_PERIOD_MS = 10_000;
const STATUS_PERIOD_MS = Number(process.env.LAB_NODE_STATUS_PERIOD_MS ?? 10_000);

export function healthyConditions(): object[] {
  const times = { lastHeartbeatTime: timestamp(), lastTransitionTime: timestamp() };
  return [
    ...['MemoryPressure', 'DiskPressure', 'PIDPressure'].map((type) => ({ type, status: 'False', ...times })),
    {
      type: 'Ready',
      status: 'True',
      reason: 'KubeletReady',
      message: 'the simulated node is ready',
      ...times,
    },
  ];
}

async function renewLease({ world }: Machine, { metadata: { name, uid } }: Node): Promise<void> {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid: `${uid}` }];
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  await world.api.apply({
    kind: 'Lease',
    metadata: { name, namespace: 'kube-node-lease', ownerReferences },
    spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime },
  });
}

/** Like the kubelet, it writes only what has changed, and only then lets the listed volumes be mounted. */
function statusReporter(machine: Machine): () => Promise<void> {
  let lastSent: string | undefined = '';
  return async () => {
    const { world, name } = machine;
    const uses = [...machine.inUse.values()];
    const volumesInUse = [...machine.inUse.keys()].sort();
    const conditions = world.nodes.get(name)?.status?.conditions;
    const looksReady = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    if (!looksReady || volumesInUse.join() !== lastSent) {
      lastSent = undefined;
      const status = { volumesInUse, ...(!looksReady && { conditions: healthyConditions() }) };
      await world.api.patch('Node', `${name}/status`, { status });
      lastSent = volumesInUse.join();
    }
    if (uses.every(({ reported }) => reported)) return;
    for (const use of uses) use.reported = true;
    world.changes.notify();
  };
}

async function repeat(machine: Machine, periodMs: number, action: () => Promise<void>): Promise<void> {
  while (!machine.isOff) {
    await persist(machine.world, async () => {
      await machine.notices();
      if (!machine.isOff) await action();
    });
    await sleep(periodMs);
  }
}

export function startHeartbeat(machine: Machine, node: Node, statusPeriodMs = STATUS_PERIOD_MS): void {
  void repeat(machine, LEASE_PERIOD_MS, () => renewLease(machine, node));
  void repeat(machine, statusPeriodMs, statusReporter(machine));
}
