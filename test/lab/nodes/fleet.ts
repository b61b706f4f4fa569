import type { Node } from '../../../src/kube/objects/types.ts';
import { PRIVATE_NODE } from '../annotations.ts';
import type { Draft } from '../api/client.ts';
import { BLOCK_DRIVER, DISK_DRIVER, EBS_DRIVER, EBS_ZONE, FILE_DRIVER, ZONE } from '../driver/classes.ts';
import { keyOf } from '../api/mirror.ts';
import type { World } from '../world.ts';
import { healthyConditions, startHeartbeat } from './heartbeat.ts';
import { PodLogs } from './logs.ts';
import { Machine } from './machine.ts';
import { runPod } from './pod-lifecycle.ts';
import { PodRun } from './pod-run.ts';

/** Reserved for documentation, and never dialled: see kubelets.ts. */
const NODE_ADDRESS = '192.0.2.1';
const CAPACITY = { cpu: '1000', memory: '4Ti', 'ephemeral-storage': '100Ti', pods: '1000' };

function nodeObject(name: string, zone: string, isPrivate: boolean, port: number): Draft<'Node'> {
  const labels = {
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': 'amd64',
  };
  return {
    kind: 'Node',
    metadata: {
      name,
      labels: { ...labels, [ZONE]: zone, [EBS_ZONE]: zone },
      annotations: { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' },
    },
    spec: { taints: isPrivate ? [{ key: PRIVATE_NODE, value: name, effect: 'NoSchedule' }] : [] },
    status: {
      addresses: [{ type: 'InternalIP', address: NODE_ADDRESS }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
      capacity: CAPACITY,
      allocatable: CAPACITY,
      conditions: healthyConditions(),
      nodeInfo: { operatingSystem: 'linux', architecture: 'amd64' },
    },
  };
}

function driversObject({ metadata: { name, uid } }: Node): Draft {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid: `${uid}` }];
  const keys = { [DISK_DRIVER]: [ZONE], [FILE_DRIVER]: [], [BLOCK_DRIVER]: [], [EBS_DRIVER]: [EBS_ZONE] };
  const drivers = Object.entries(keys).map(([driver, topologyKeys]) => ({
    name: driver,
    nodeID: name,
    topologyKeys,
  }));
  return { kind: 'CSINode', metadata: { name, ownerReferences }, spec: { drivers } };
}

/** The simulated nodes. It hands each scheduled pod to its node. */
export class Fleet {
  readonly machines = new Map<string, Machine>();
  readonly logs = new PodLogs();
  private readonly runs = new Map<string | undefined, PodRun>();
  private nextPort = 10250;

  constructor(private readonly world: World) {
    const { logs } = this;
    world.pods.subscribe((pod, gone) => {
      const { uid } = pod.metadata;
      const machine = this.machines.get(pod.spec.nodeName ?? '');
      if (machine && !gone && !this.runs.has(uid)) {
        const run = new PodRun(machine, pod, logs.open(pod));
        this.runs.set(uid, run);
        void runPod(run);
      }
      this.runs.get(uid)?.observe(pod, gone);
      if (gone) {
        this.runs.delete(uid);
        logs.discard(pod);
      }
    });
    world.nodes.subscribe(({ metadata }, gone) => {
      if (!gone) return;
      this.machines.get(metadata.name)?.switchTo('off');
      this.machines.delete(metadata.name);
    });
  }

  runOf(namespace: string | undefined, name: string | undefined): PodRun | undefined {
    const key = keyOf({ namespace, name });
    return [...this.runs.values()].find(({ pod }) => keyOf(pod.metadata) === key);
  }

  machineOn(port: number): Machine | undefined {
    return [...this.machines.values()].find((machine) => machine.port === port);
  }

  /** Resolves once pods can be scheduled on the node. */
  async add(name: string, zone: string, isPrivate = false, statusPeriodMs?: number): Promise<void> {
    const { api } = this.world;
    const machine = new Machine(this.world, name, this.nextPort++);
    const node = await api.create(nodeObject(name, zone, isPrivate, machine.port));
    this.machines.set(name, machine);
    await api.create(driversObject(node));
    startHeartbeat(machine, node, statusPeriodMs);
    await api.until('Node', name, ({ spec }) => (spec.taints ?? []).every(({ key }) => key === PRIVATE_NODE));
  }
}
