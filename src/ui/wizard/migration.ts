import { isDnsLabel, ordinalClaimName, statefulSetNameProblem } from '../../model/names.ts';
import type { ClaimFate } from '../../plans/conversion.ts';
import { promptScreen as screen } from '../prompts.ts';
import { askText } from './ask-text.ts';
import { choose, type Choice } from './choose.ts';

export type ClaimsAnswer = 'rename' | 'keep' | 'names';

export interface Recommendation {
  way: 'rename' | 'keep';
  reason: string;
}

/** `renamed` are the claims that a rename would give new names. */
export function askKeepOrRename(
  renamed: ClaimFate[],
  { way, reason }: Recommendation,
): Promise<ClaimsAnswer> {
  const fates = renamed.map(
    ({ claim, newName }) => `${claim.metadata.name} ${screen.symbols.arrow} ${newName}`,
  );
  const kept = renamed.map(({ claim }) => claim.metadata.name).join(', ');
  const ways = {
    rename: [
      'Rename',
      'a claim for each replica, as is usual',
      `${fates.join(', ')}. The disk stays; nothing is copied.`,
    ],
    keep: [
      'Keep',
      'mount it by name; replicas would share it',
      `${kept} stays as it is, with no claim template.`,
    ],
  } as const;
  const choiceOf = (value: 'rename' | 'keep'): Choice<ClaimsAnswer> => {
    const [label, meaning, result] = ways[value];
    const isBest = value === way;
    return {
      value,
      cells: [label, isBest ? `${meaning} (recommended)` : meaning],
      detail: isBest ? `${result} ${reason}` : result,
    };
  };
  screen.print(
    screen.live ? [] : screen.advice([`Rename: ${ways.rename[2]}`, `Keep: ${ways.keep[2]}`, reason]),
  );
  return choose(`Rename the ${renamed.length > 1 ? 'claims, or keep them' : 'claim, or keep it'}?`, [
    choiceOf(way),
    choiceOf(way === 'keep' ? 'rename' : 'keep'),
    { value: 'names', cells: ['Other names', 'rename, and choose the names'] },
  ]);
}

export function askStatefulSetName(suggestion: string, taken: Set<string>): Promise<string> {
  return askText({
    message: "The StatefulSet's name:",
    suggestion,
    problem: (name) => {
      const problem = taken.has(name) ? 'is taken by another StatefulSet' : statefulSetNameProblem(name);
      return problem && `The name ${problem}.`;
    },
    preview: (name) => `Its first pod will be ${name}-0.`,
  });
}

export function askTemplateName(
  { claim, template }: ClaimFate,
  statefulSet: string,
  taken: { volumes: Set<string>; claims: Set<string> },
): Promise<string> {
  const claimName = (name: string): string => ordinalClaimName(name, statefulSet, 0);
  return askText({
    message: `The template for ${claim.metadata.name}:`,
    suggestion: template,
    problem: (name) => {
      if (!isDnsLabel(name))
        return 'The name must consist of up to 63 lower-case letters, digits and inner hyphens.';
      if (taken.volumes.has(name)) return 'Another volume of the pod has that name.';
      const isTaken = taken.claims.has(claimName(name)) && claimName(name) !== claim.metadata.name;
      return isTaken ? `There is a claim ${claimName(name)} already.` : undefined;
    },
    preview: (name) => `The claim will be ${claimName(name)}.`,
  });
}

export function askOtherReplicas(): Promise<'empty' | 'clone'> {
  return choose('The first replica gets the data. What do the others get?', [
    { value: 'clone', cells: ['A clone', 'a copy of it, made by the storage driver'] },
    { value: 'empty', cells: ['An empty volume'] },
  ]);
}
