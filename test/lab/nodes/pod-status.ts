import type { Container, Pod } from '../../../src/kube/objects/types.ts';
import { timestamp } from '../api/events.ts';

/** Where a pod's containers are; they all move together. */
export type Stage =
  | { is: 'waiting'; reason: string; message?: string }
  | { is: 'running'; ready: boolean }
  | { is: 'crashed'; exitCode: number }
  | { is: 'ended'; exitCode: number };

export interface History {
  acceptedAt: string;
  startedAt?: string;
  restarts: number;
  address: string;
  /** What the container wrote to its termination log. */
  message?: string;
  /** By type, the pod's conditions as they were last reported. */
  conditions?: Record<string, { holds: boolean; since: string }>;
}

type Status = NonNullable<Pod['status']>;
type ContainerStatus = NonNullable<Status['containerStatuses']>[number];

function terminated(exitCode: number, { startedAt, message }: History): ContainerStatus['state'] {
  if (!startedAt) return { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { terminated: { exitCode, reason, message, startedAt, finishedAt: timestamp() } };
}

function containerStatus({ name, image = '' }: Container, stage: Stage, history: History): ContainerStatus {
  const idle = { name, image, imageID: '', restartCount: history.restarts, ready: false, started: false };
  switch (stage.is) {
    case 'waiting':
      return { ...idle, state: { waiting: { reason: stage.reason, message: stage.message } } };
    case 'running':
      return {
        ...idle,
        ready: stage.ready,
        started: true,
        state: { running: { startedAt: history.startedAt } },
      };
    case 'crashed': {
      const waiting = { reason: 'CrashLoopBackOff', message: `back-off restarting failed container=${name}` };
      return { ...idle, state: { waiting }, lastState: terminated(stage.exitCode, history) };
    }
    case 'ended':
      return { ...idle, state: terminated(stage.exitCode, history) };
  }
}

function phaseOf(stage: Stage, { startedAt }: History): string {
  if (stage.is === 'ended') return startedAt && stage.exitCode === 0 ? 'Succeeded' : 'Failed';
  return stage.is === 'waiting' ? 'Pending' : 'Running';
}

/** As a kubelet does, keeps the time of a condition until its status changes. */
function conditionOf(type: string, holds: boolean, history: History) {
  const known = (history.conditions ??= {});
  const last = known[type] ?? { holds: false, since: history.acceptedAt };
  known[type] = last.holds === holds ? last : { holds, since: timestamp() };
  return { type, status: holds ? 'True' : 'False', lastTransitionTime: known[type].since };
}

/** The part of a pod's status that its node owns, as a strategic merge patch. */
export function statusOf({ spec }: Pod, stage: Stage, history: History): Status {
  const started = history.startedAt !== undefined;
  const ready = stage.is === 'running' && stage.ready;
  const initStage = ({ restartPolicy }: Container): Stage =>
    started && restartPolicy !== 'Always' ? { is: 'ended', exitCode: 0 } : stage;
  const conditions = { Initialized: started || !spec.initContainers, ContainersReady: ready, Ready: ready };
  return {
    phase: phaseOf(stage, history),
    startTime: history.acceptedAt,
    hostIP: '127.0.0.1',
    ...(started && { podIP: history.address, podIPs: [{ ip: history.address }] }),
    conditions: Object.entries(conditions).map(([type, holds]) => conditionOf(type, holds, history)),
    initContainerStatuses: spec.initContainers?.map((one) => containerStatus(one, initStage(one), history)),
    containerStatuses: spec.containers.map((one) => containerStatus(one, stage, history)),
  };
}
