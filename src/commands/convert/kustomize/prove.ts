import { kindName } from '../../../kube/objects/kinds.ts';
import type { ManifestFile } from '../../../yaml/documents.ts';
import { objectsIn, parsePartial } from '../../../yaml/read.ts';
import { changedFiles } from '../../../yaml/rewrite.ts';
import { error, info, type Finding } from '../../../lib/findings.ts';
import { withGutter } from '../../../lib/gutter.ts';
import { differences, type Difference } from './compare.ts';
import { completionsFor } from './completions.ts';
import type { Decisions } from './decisions.ts';
import type { Goal } from './goals.ts';
import { render, type Draft } from './render.ts';
import { buildRewritten } from './scratch.ts';
import { patchesOnNewServices, suspects } from './suspects.ts';

export interface Proof {
  /** What each kustomization builds from the rewritten files. */
  outputs: Map<Goal, ManifestFile>;
  findings: Finding[];
}

/** The error for a build that goes wrong. `wide` names the patches whose target also selects a new Service. */
function unproved(
  goal: Goal,
  message: string,
  clues: string[],
  wide: string[],
  quoted: string[] = [],
): Finding {
  const names = suspects(goal, clues);
  const isTooWide = names.length > 0 && names.every((name) => wide.includes(name));
  return error('build-differs', goal.folder, message, [
    ...quoted.map(withGutter),
    ...(names.length > 0 ? [`Look at ${names.join('; ')}.`] : []),
    isTooWide
      ? 'The target of that patch would also select the new headless Service. Give the target a kind and an exact name.'
      : 'Remove the patch or setting that causes this, run convert again, and then add it back for the StatefulSet.',
  ]);
}

/** The message names the field but not its values, which may be secret. */
function describe(goal: Goal, { object, field }: Difference, wide: string[]): Finding {
  const onService = object.kind === 'Service' ? wide : [];
  if (Array.isArray(field)) {
    return unproved(
      goal,
      `After the conversion, this kustomization would build ${kindName(object)} with the wrong ${field.join('.')}.`,
      field,
      onService,
    );
  }
  const what = field === 'missing' ? `no ${kindName(object)}` : `an unexpected ${kindName(object)}`;
  return unproved(goal, `After the conversion, this kustomization would build ${what}.`, [], onService);
}

async function tryBuild(goal: Goal, draft: Draft, wide: string[]): Promise<ManifestFile | Finding> {
  const result = await buildRewritten(goal.root.folder, changedFiles(render(draft).rewrites));
  if ('output' in result) return parsePartial(goal.folder, result.output);
  const clues = result.complaint.join(' ').match(/(?<=[/.])\w+/g) ?? [];
  return unproved(
    goal,
    'After the conversion, this kustomization would no longer build:',
    clues,
    wide,
    result.complaint,
  );
}

/** Builds each kustomization from the draft, and compares that with its goal. Adds the completions to the draft. */
export async function prove(goals: Goal[], draft: Draft, decisions: Decisions): Promise<Proof> {
  const proof: Proof = { outputs: new Map(), findings: [] };
  // A base goes before the overlays that include it, because patches added to the base change what they build. A base
  // always has fewer steps than its overlays.
  for (const goal of goals.toSorted((a, b) => a.steps.length - b.steps.length)) {
    const wide = patchesOnNewServices(goal, decisions);
    let built = await tryBuild(goal, draft, wide);
    const completions = 'documents' in built ? completionsFor(goal, objectsIn([built]), decisions) : [];
    if (completions.length > 0) {
      draft.completions.push(...completions);
      const message =
        'A patch is added here for values that depend on this overlay: the labels and annotations of a claim template, the selector of the Service, or the claimRef of a volume.';
      proof.findings.push(info('patch-added', goal.root.file.path, message));
      built = await tryBuild(goal, draft, wide);
    }
    if (!('documents' in built)) {
      proof.findings.push(built);
      continue;
    }
    proof.outputs.set(goal, built);
    proof.findings.push(...differences(goal, objectsIn([built])).map((each) => describe(goal, each, wide)));
  }
  return proof;
}
