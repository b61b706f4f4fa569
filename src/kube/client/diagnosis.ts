import { Failure } from '../../lib/errors.ts';
import { withGutter } from '../../lib/gutter.ts';
import { kindName, refOf } from '../objects/kinds.ts';
import type { KubeObject, ObjectsByKind, Pod } from '../objects/types.ts';
import type { ClusterReader } from './cluster.ts';

const EVENTS_SHOWN = 5;
const LOG_LINES_SHOWN = 10;

type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];

function unreadyContainer({ status }: Pod): ContainerStatus | undefined {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.find(({ ready }) => !ready);
}

/** In a few words, why a pod is not Ready. */
export function whyNotReady(pod: Pod): string {
  const container = unreadyContainer(pod);
  if (!container) {
    const unscheduled = pod.status?.conditions?.find(
      ({ type, status }) => type === 'PodScheduled' && status === 'False',
    );
    const { nodeName } = pod.spec;
    return unscheduled?.message ?? (nodeName ? `it is starting on ${nodeName}` : 'it is being scheduled');
  }
  const { name, state, lastState } = container;
  const exit = (state?.terminated ?? lastState?.terminated)?.exitCode;
  const doing = state?.running
    ? 'runs but is not ready'
    : `is in ${(state?.waiting ?? state?.terminated)?.reason ?? 'an unknown state'}`;
  return `container ${name} ${doing}${exit === undefined ? '' : ` (last exit code ${exit})`}`;
}

/** A failure to read events or logs must not hide the failure that they were meant to explain. */
async function section(title: string, reading: Promise<string[]>): Promise<string[]> {
  try {
    const lines = await reading;
    return lines.length > 0 ? [`${title}:`, ...lines.map(withGutter)] : [];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return [`${title}: not available (${error.message})`];
  }
}

export function listEvents(
  cluster: ClusterReader,
  { metadata }: KubeObject,
): Promise<ObjectsByKind['Event'][]> {
  const fieldSelector = `involvedObject.uid=${metadata.uid}`;
  return cluster.list('Event', { namespace: metadata.namespace, fieldSelector });
}

async function eventsOf(cluster: ClusterReader, object: KubeObject): Promise<string[]> {
  const events = await listEvents(cluster, object);
  const timeOf = (event: ObjectsByKind['Event']): string => event.lastTimestamp ?? event.eventTime ?? '';
  return events
    .toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)))
    .slice(-EVENTS_SHOWN)
    .map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
}

async function logOf(cluster: ClusterReader, pod: Pod): Promise<string[]> {
  const container = unreadyContainer(pod);
  if (!container || (container.state?.waiting && !container.lastState?.terminated)) return [];
  const log = await cluster.logTail(refOf(pod), { container: container.name, tailLines: LOG_LINES_SHOWN });
  return log.split('\n').filter((line) => line !== '');
}

/** The events of a pod or workload, and a pod's last log lines. */
export async function diagnose(cluster: ClusterReader, object: KubeObject): Promise<string[]> {
  const sections = await Promise.all([
    section(`Events of ${kindName(object)}`, eventsOf(cluster, object)),
    object.kind === 'Pod' ? section('Its last log lines', logOf(cluster, object as Pod)) : [],
  ]);
  return sections.flat();
}
