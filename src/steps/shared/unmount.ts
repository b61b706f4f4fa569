import type { ReleaseWatch } from '../../kube/client/release-watch.ts';
import type { Disk, Hold } from '../../kube/objects/release.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { StepContext } from '../step.ts';
import { endsInTime } from './backoff.ts';

/** The time to allow after the last pod. A disk that other pods go on using is not unmounted at all. */
export function unstageMs(disks: Disk[]): number {
  return 1000 * Math.max(0, ...disks.map((disk) => (disk.onlyPodsOf ? 0 : (disk.unstageSeconds ?? 0))));
}

export function describeUnstage(timeoutMs: number): string {
  return `the node gets ${formatDuration(timeoutMs)} to unmount the device, which it does not report`;
}

/** Waits until the disks have no hold that `counts`, and then for any part of the unmount that nothing reports. */
export async function awaitUnmount(
  disks: Disk[],
  { release, until }: { release: ReleaseWatch; until: StepContext['until'] },
  counts?: (hold: Hold) => boolean,
): Promise<void> {
  const released = release.released(disks, counts);
  const timeoutMs = unstageMs(disks);
  const what = describeUnstage(timeoutMs);
  const outstanding = (): string | undefined => (released.outstanding() ? undefined : what);
  // A pod that comes meanwhile ends the pause early, and the time starts again once that pod is gone.
  do await until(released);
  while (timeoutMs > 0 && (await endsInTime(until({ ...released, outstanding, timeoutMs }))));
}
