import { dirname } from 'node:path';
import type { ManifestFile } from '../../yaml/documents.ts';
import { fieldOf, isKustomization, kustomizationIn, PATCH_FIELDS } from '../../yaml/kustomize.ts';
import { nameFile, STDIN } from '../../yaml/read.ts';
import type { Rewrite } from '../../yaml/rewrite.ts';
import { info, warning, type Finding } from '../../lib/findings.ts';

const USE_K = 'Convert the original files with -k instead, once for each overlay: -k DIR -k DIR.';

export function checkRewrite({ file, emptied, reformatted }: Rewrite): Finding[] {
  const name = nameFile(file.path);
  const findings: Finding[] = [];
  if (emptied) {
    const fix =
      'You can keep the file. If you delete it, also remove it from any kustomization that lists it.';
    findings.push(
      info(
        'file-emptied',
        name,
        'This file is now empty: the claims that it held became claim templates.',
        fix,
      ),
    );
  }
  if (reformatted) {
    const message =
      'A document in this file could not be edited in place, so it is rewritten without its comments.';
    findings.push(warning('file-reformatted', name, message, 'Compare it with the original.'));
  }
  return findings;
}

export function patchesLeft(file: ManifestFile): Finding[] {
  const fields = [...PATCH_FIELDS, 'vars', 'components'].filter((field) => fieldOf(file, field).length > 0);
  if (!isKustomization(file.path) || fields.length === 0) return [];
  const message = `Its ${fields.join(' and ')} are not converted, and may still name the Deployment or its claims.`;
  return [warning('kustomize-patches', file.path, message, USE_K)];
}

/** Kustomize silently skips a patch whose target is gone, so this warning is the only one that the user gets. */
export function overlaysUnseen(changed: Rewrite[]): Finding[] {
  const folders = changed.flatMap(({ file }) => (file.path === STDIN ? [] : dirname(file.path)));
  const message =
    'With -f, overlays that build on this kustomization are not seen. If they patch the Deployment or its claims, those patches will stop applying.';
  return [...new Set(folders)]
    .flatMap((folder) => kustomizationIn(folder) ?? [])
    .map((path) => warning('overlays-unseen', path, message, USE_K));
}
