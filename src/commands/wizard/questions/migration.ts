import type { ClaimMapping } from '../../../planning/conversion/types.ts';
import { isDnsLabel, ordinalClaimName, statefulSetNameProblem } from '../../../kube/objects/names.ts';
import { promptScreen as screen } from '../../../cli/views/prompts.ts';
import { askText } from './ask-text.ts';
import { choose, type Choice } from './choose.ts';

type ClaimsAnswer = 'rename' | 'keep' | 'names';

export interface Recommendation {
  way: 'rename' | 'keep';
  reason: string;
}

/** `renamed` are the claims that a rename would give new names. */
export function askKeepOrRename(
  renamed: ClaimMapping[],
  { way, reason }: Recommendation,
): Promise<ClaimsAnswer> {
  const oldNames = renamed.map(({ claim }) => claim.metadata.name);
  const newNames = renamed.map(({ newName }) => newName);
  const some = ([first, ...more]: string[]): string =>
    more.length > 0 ? `${first} +${more.length}` : `${first}`;
  const renames = oldNames
    .map((name, index) => `${name} ${screen.symbols.arrow} ${newNames[index]}`)
    .join(', ');
  const ways = {
    rename: ['Rename', `${some(newNames)}: a claim for each replica`, `${renames}, on the same disk.`],
    keep: ['Keep', `${some(oldNames)}: one claim, mounted by name`, 'Any further replica would share it.'],
  } as const;
  const choiceOf = (value: 'rename' | 'keep'): Choice<ClaimsAnswer> => {
    const [label, meaning, result] = ways[value];
    return value === way
      ? { value, cells: [label, `${meaning} (recommended)`], detail: `${result} ${reason}` }
      : { value, cells: [label, meaning], detail: result };
  };
  return choose(`Rename the ${renamed.length > 1 ? 'claims, or keep them' : 'claim, or keep it'}?`, [
    choiceOf(way),
    choiceOf(way === 'keep' ? 'rename' : 'keep'),
    { value: 'names', cells: ['Custom', 'rename, and choose the names'] },
  ]);
}

export function askStatefulSetName(suggestion: string | undefined, taken: Set<string>): Promise<string> {
  const faultOf = (name: string): string | undefined =>
    taken.has(name) ? 'is taken by a StatefulSet' : statefulSetNameProblem(name);
  const unfit = suggestion && faultOf(suggestion);
  return askText({
    message: unfit ? `The name ${suggestion} ${unfit}. The StatefulSet's name:` : "The StatefulSet's name:",
    suggestion: unfit ? undefined : suggestion,
    problem: (name) => {
      const problem = faultOf(name);
      return problem && `The name ${problem}.`;
    },
    preview: (name) => `Its first pod will be ${name}-0.`,
  });
}

export function askTemplateName(
  { claim, template }: ClaimMapping,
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
