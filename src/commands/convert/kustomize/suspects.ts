import { join } from 'node:path';
import { canonical, listAt, textAt } from '../../../lib/json.ts';
import { newServiceOf } from './aim.ts';
import type { Decisions } from './decisions.ts';
import type { Goal } from './goals.ts';
import { nameEntry } from './patches.ts';
import { isSelected } from './selectors.ts';
import { namesIn, pathOf, shown, type Layer } from './tree.ts';
import { sourceOf } from './builds.ts';

interface Suspect {
  name: string;
  text: string;
}

function besidePatches(layer: Layer): Suspect[] {
  const replacements = listAt(layer.fields, ['replacements']).map((item, index) => {
    const file = layer.fragments.get(pathOf(item) ?? '');
    return {
      name: file?.path ?? nameEntry(layer, 'replacements', index),
      text: file?.text ?? canonical(item),
    };
  });
  const plugins = ['transformers', 'configurations'].flatMap((list) =>
    namesIn(layer.fields, list).map((name, index) => ({
      name: name.includes('\n') ? nameEntry(layer, list, index) : shown(join(layer.folder, name)),
      text: '',
    })),
  );
  const origins = namesIn(layer.fields, 'buildMetadata').map(() => ({
    name: `${layer.file.path}, buildMetadata`,
    text: 'config.kubernetes.io/origin alpha.config.kubernetes.io/transformations',
  }));
  return [...replacements, ...plugins, ...origins];
}

/**
 * Names what may have made a build go wrong: patches of the converted objects or of any StatefulSet or Service,
 * replacements, and plugins. `clues` are field names from the error. The list is narrowed to the suspects that mention
 * the last clue that any of them mentions.
 */
export function suspects(goal: Goal, clues: string[]): string[] {
  const changed = new Set([...goal.successors.keys()].map((built) => sourceOf(goal, built)));
  const all = goal.steps.flatMap((step): Suspect[] => {
    if (step.at === 'replacements') return besidePatches(step.layer);
    if (step.at !== 'patch') return [];
    const isInvolved =
      step.hits.some(({ origin }) => changed.has(origin.object)) ||
      ['StatefulSet', 'Service'].includes(textAt(step.entry.target, ['kind']) ?? '');
    return isInvolved ? [{ name: step.entry.name, text: canonical(step.body) }] : [];
  });
  const mentioning = clues
    .filter((clue) => !/^(\d+|spec|metadata|template)$/.test(clue))
    .map((clue) => all.filter(({ text }) => text.includes(clue)))
    .findLast(({ length }) => length > 0);
  // We do not read a plugin's configuration, so a plugin always stays a suspect.
  const likely = mentioning ? [...mentioning, ...all.filter(({ text }) => text === '')] : all;
  return [...new Set(likely.map(({ name }) => name))];
}

/** The patches whose target is wide enough to reach a Service that the conversion adds. */
export function patchesOnNewServices({ steps }: Goal, decisions: Decisions): string[] {
  return steps.flatMap((step) => {
    if (step.at !== 'patch') return [];
    const { target, name } = step.entry;
    const services = step.resources.flatMap((resource) => newServiceOf(resource, decisions) ?? []);
    return target && services.some((service) => isSelected(target, service, 'patch')) ? [name] : [];
  });
}
