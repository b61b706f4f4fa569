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

/** `wide`: the patches that reach a new Service, if the fault may lie in one. */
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
      ? 'Its target would also reach the new headless Service. Give the target a kind and an exact name.'
      : 'Take out what causes it, convert, and write that again for the StatefulSet.',
  ]);
}

/** It names the field and not its values, which may be secret. */
function describe(goal: Goal, { object, field }: Difference, wide: string[]): Finding {
  const onService = object.kind === 'Service' ? wide : [];
  if (Array.isArray(field)) {
    return unproved(
      goal,
      `Converted, it would build ${kindName(object)} with another ${field.join('.')}.`,
      field,
      onService,
    );
  }
  const what = field === 'missing' ? `no ${kindName(object)}` : `${kindName(object)}, which it should not`;
  return unproved(goal, `Converted, it would build ${what}.`, [], onService);
}

async function tryBuild(goal: Goal, draft: Draft, wide: string[]): Promise<ManifestFile | Finding> {
  const result = await buildRewritten(goal.root.folder, changedFiles(render(draft).rewrites));
  if ('output' in result) return parsePartial(goal.folder, result.output);
  const clues = result.complaint.join(' ').match(/(?<=[/.])\w+/g) ?? [];
  return unproved(goal, 'Converted, it would no longer build:', clues, wide, result.complaint);
}

/** Builds each kustomization from the draft, and compares that with its goal. Adds the completions to the draft. */
export async function prove(goals: Goal[], draft: Draft, decisions: Decisions): Promise<Proof> {
  const proof: Proof = { outputs: new Map(), findings: [] };
  // One that another includes has fewer steps. It comes first, since its completions change the other's build.
  for (const goal of goals.toSorted((a, b) => a.steps.length - b.steps.length)) {
    const wide = patchesOnNewServices(goal, decisions);
    let built = await tryBuild(goal, draft, wide);
    const completions = 'documents' in built ? completionsFor(goal, objectsIn([built]), decisions) : [];
    if (completions.length > 0) {
      draft.completions.push(...completions);
      const message =
        'It gains a patch for what only its build knows: the labels and annotations of a claim template, the selector of the Service, or the claimRef of a volume.';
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
