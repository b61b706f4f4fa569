// Copies between a volume and this machine. Each function replaces any earlier pod of its name, and leaves its own.
import type { Writable } from 'node:stream';
import type { StepContext } from '../step.ts';
import { explained } from './archives/entries.ts';
import { partialPathOf, type LocalPath } from './archives/partial.ts';
import type { Copied, RemoteVolume } from './archives/remote-volume.ts';
import type { LocalSource } from './archives/sources.ts';
import { exportToFile, exportToStream } from './archives/to-archive.ts';
import { exportToFolder } from './archives/to-folder.ts';
import { importToVolume } from './archives/to-volume.ts';
import type { ExportOptions } from './archives/volume-files.ts';
import type { PlannedPod, RunOptions } from './pod-life.ts';
import { PodVolume } from './pod-volume.ts';

export type { Copied, LocalPath, LocalSource };
export type LocalTarget = LocalPath | { kind: 'stream'; stream: Writable };

/** A file or a folder is left at `partialPathOf`, flushed and verified, for the caller to `publish`. */
export function exportVolume(
  pod: PlannedPod,
  to: LocalTarget,
  options: RunOptions & ExportOptions,
  context: StepContext,
): Promise<Copied> {
  const work = (volume: RemoteVolume): Promise<Copied> => {
    if (to.kind === 'stream')
      return exportToStream(volume, to.stream, { ...options, timeoutMs: context.timeoutMs });
    const partial = partialPathOf(to.path, context.stamp.id);
    return (to.kind === 'folder' ? exportToFolder : exportToFile)(volume, partial, options).catch(
      (error: unknown) => {
        throw explained(error, `write ${partial}`);
      },
    );
  };
  return PodVolume.use({ ...pod, context }, options, work);
}

/** Removes from the volume what the source lacks, so a trial pass must have found it empty before the first attempt. */
export function importVolume(
  pod: PlannedPod,
  from: LocalSource,
  options: RunOptions & { bytes?: number },
  context: StepContext,
): Promise<Copied> {
  const work = (volume: RemoteVolume): Promise<Copied> =>
    importToVolume(volume, from, options.bytes).catch((error: unknown) => {
      throw explained(error, `read ${from.kind === 'stream' ? 'the archive' : from.path}`);
    });
  return PodVolume.use({ ...pod, context }, options, work);
}
