/** Annotations on a pod that make it misbehave. They are read live, so removing one heals the pod. */
export const POD = {
  /** Seconds from its deletion to its exit; the grace period cuts that short. */
  stopSeconds: 'lab.test/stop-seconds',
  /** It outlives its grace period, as a process stuck in I/O does. */
  neverStops: 'lab.test/never-stops',
  /** Seconds that it keeps writing after a forced deletion. */
  lingerSeconds: 'lab.test/linger-seconds',
  /** Seconds from its start until it is Ready. */
  readySeconds: 'lab.test/ready-seconds',
  neverReady: 'lab.test/never-ready',
  crashLoops: 'lab.test/crash-loops',
  /** It exits at once with this status, as a Job's pod does. */
  exitCode: 'lab.test/exit-code',
  /** The others apply only if the pod's controller is of this kind: `StatefulSet` or `ReplicaSet`. */
  onlyUnder: 'lab.test/only-under',
} as const;

/** An annotation on a PersistentVolume: its detach hangs for as long as this is there. */
export const HOLD_DETACH = 'lab.test/hold-detach';

/** An annotation on a PersistentVolume: its snapshots are cut, but not ready, for as long as this is there. */
export const HOLD_SNAPSHOTS = 'lab.test/hold-snapshots';

/** An annotation on a PersistentVolume: it is still being filled, so its attach hangs for as long as this is there. */
export const HOLD_FILLING = 'lab.test/hold-filling';

/** The taint of a node that one test has to itself. */
export const PRIVATE_NODE = 'lab.test/private';

/** A label on a pod, so that `--label` can set it: no image of this registry can be pulled. */
export const UNREACHABLE_REGISTRY = 'lab.test/unreachable-registry';

/** An annotation on a Node: it enforces SELinux, though nothing that the plugin reads shows it. */
export const SELINUX = 'lab.test/selinux';
