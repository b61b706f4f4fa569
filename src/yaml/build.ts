import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import type { KubeObject } from '../kube/objects/types.ts';
import { Failure, Interrupted, UsageError } from '../lib/errors.ts';
import { withGutter } from '../lib/gutter.ts';
import { mentioning } from '../lib/shell.ts';
import type { ManifestFile } from './documents.ts';
import { folderToBuild } from './kustomize.ts';
import { LIMITS } from './limits.ts';
import { objectsIn, parseManifest, readManifests, STDIN } from './read.ts';
import { refuseIfHalfConverted } from './save.ts';

/** What Kustomize printed: the manifests, or the lines of its error. */
export type BuildResult = { output: Buffer } | { complaint: string[] };

/** Runs the user's own kubectl, so that the result is what `kubectl apply -k` would send. */
export function runKustomize(folder: string): Promise<BuildResult> {
  return new Promise((settle, reject) => {
    const options = { encoding: 'buffer', maxBuffer: LIMITS.bytes } as const;
    // The path is absolute so that kubectl cannot mistake it for a flag or for the address of a Git repository.
    execFile('kubectl', ['kustomize', resolve(folder)], options, (error, output, stderr) => {
      if (!error) return settle({ output });
      if (error.signal === 'SIGINT') return reject(new Interrupted('Interrupted. Nothing was changed.'));
      if (typeof error.code !== 'number') {
        const reason = error.code === 'ENOENT' ? 'kubectl is not on the PATH' : error.message;
        return reject(new Failure(`Cannot run kubectl kustomize: ${reason}.`, ['Nothing was changed.']));
      }
      const lines = stderr.toString().split('\n');
      settle({ complaint: lines.filter((line) => line.trim() !== '' && !line.startsWith('# Warning:')) });
    });
  });
}

export async function build(folder: string): Promise<ManifestFile> {
  const result = await runKustomize(folder);
  if ('output' in result)
    return parseManifest(mentioning`kubectl kustomize ${folder}`, result.output, undefined, true);
  throw new UsageError(`kubectl kustomize cannot build ${folder}:`, [
    ...result.complaint.map(withGutter),
    'Correct that error. If the build needs flags, such as --enable-helm, run it yourself and pipe its output to convert -f - or migrate --to -.',
  ]);
}

/** Manifests to apply, and the Helm release that they are for if they are the output of Helm's dry run. */
export interface Applied {
  manifests: KubeObject[];
  release?: string;
  namespace?: string;
  hooks: KubeObject[];
}

/** The claims among a chart's hooks. Other hooks may be anything, and are not ours to judge. */
export function claimsAmongHooks(hooks: string): KubeObject[] {
  const claims = hooks.split(/^---/m).filter((one) => /^kind: ["']?PersistentVolumeClaim\b/m.test(one));
  return objectsIn([parseManifest("the chart's hooks", Buffer.from(claims.join('\n---')))]);
}

/**
 * The objects that kubectl would apply from these sources. A kustomization is built first, because its files may be
 * incomplete.
 */
export async function readApplied(sources: string[], { recursive = false } = {}): Promise<Applied> {
  const folders = sources.map((source) => (source === STDIN ? undefined : folderToBuild(source)));
  const files = await readManifests(
    sources.filter((_, index) => folders[index] === undefined),
    { recursive },
  );
  await refuseIfHalfConverted(files);
  for (const folder of folders) if (folder !== undefined) files.push(await build(folder));
  const helm = files.length === 1 ? files[0]?.helm : undefined;
  return { ...helm, manifests: objectsIn(files), hooks: claimsAmongHooks(helm?.hooks ?? '') };
}
