import { randomUUID } from 'node:crypto';
import type { KubeObject } from '../../../src/kube/objects/types.ts';
import type { Api } from './client.ts';

export function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+/, '');
}

/** Records an Event. As in Kubernetes, one that cannot be written is dropped. */
export function recordEvent(
  api: Api,
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
  type: 'Normal' | 'Warning',
  reason: string,
  message: string,
): void {
  const event = {
    kind: 'Event',
    metadata: { name: `${name.slice(0, 200)}.${randomUUID()}`, namespace: namespace ?? 'default' },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    source: { component: kind === 'Pod' ? 'kubelet' : 'lab-driver' },
    firstTimestamp: timestamp(),
    lastTimestamp: timestamp(),
    count: 1,
  };
  api.create({ ...event, type, reason, message }).catch(() => undefined);
}
