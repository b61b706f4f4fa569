import { PRIVATE_NODE } from '../../lab/annotations.ts';
import { timestamp } from '../../lab/api/events.ts';
import type { Sandbox } from './sandbox.ts';

export interface PrivateNode {
  name: string;
  /** For a pod's spec: it prefers this node, and goes elsewhere once that is not Ready. */
  placement: { tolerations: object[]; affinity: object };
  /** The node says and hears nothing, but its pods keep writing. It looks Ready for another 50 s. */
  freeze(): Promise<void>;
  /** Freezes it, and marks it as the node controller would after those 50 s. */
  markNotReady(): Promise<void>;
  thaw(): Promise<void>;
  /** Its pods really stop, and it never comes back. The API server is told nothing. */
  powerOff(): Promise<void>;
}

export async function createPrivateNode(sandbox: Sandbox, statusPeriodMs?: number): Promise<PrivateNode> {
  const { api } = sandbox;
  const name = sandbox.uniqueName('node');
  const tell = (action: string) => sandbox.control(`/nodes/${name}/${action}`);
  const untilTainted = (wanted: boolean) =>
    api.until(
      'Node',
      name,
      ({ spec }) => !!spec.taints?.some(({ key }) => key.endsWith('/unreachable')) === wanted,
    );
  await tell(statusPeriodMs ? `add/${statusPeriodMs}` : 'add');
  sandbox.defer(() => api.remove('Node', name));
  const preference = {
    matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [name] }],
  };
  return {
    name,
    placement: {
      tolerations: [{ key: PRIVATE_NODE, value: name }],
      affinity: {
        nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
      },
    },
    freeze: () => tell('frozen'),
    powerOff: () => tell('off'),
    async markNotReady() {
      await tell('frozen');
      const unknown = {
        status: 'Unknown',
        reason: 'NodeStatusUnknown',
        message: 'Kubelet stopped posting node status.',
      };
      const conditions = [{ type: 'Ready', ...unknown, lastTransitionTime: timestamp() }];
      await api.patch('Node', `${name}/status`, { status: { conditions } }, 'strategic-merge');
      await untilTainted(true);
    },
    async thaw() {
      await tell('running');
      await untilTainted(false);
    },
  };
}
