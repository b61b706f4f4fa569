import { existsSync } from 'node:fs';
import { upgrade } from '../upgrade/upgrade.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { nameSource, sourcesOf, type Source } from '../../storage/owners/marks.ts';
import { askText } from './questions/ask-text.ts';
import { choose, type Choice } from './questions/choose.ts';
import type { Task, WizardContext } from './task.ts';

function releaseOf(workload: Workload): Source | undefined {
  return sourcesOf(workload).find(({ kind }) => kind === 'Helm');
}

export function askManifests(): Promise<string> {
  return askText({
    message: 'The file or folder with the new manifests:',
    problem: (path) => (existsSync(path) ? undefined : 'There is no such file or folder.'),
  });
}

async function askValues(): Promise<string[]> {
  const answer = await choose<'same' | 'file'>('With which values?', [
    { value: 'same', cells: ['The same', 'those that the release was last given'] },
    { value: 'file', cells: ['From a file', 'in place of those'] },
  ]);
  if (answer === 'same') return [];
  const file = await askText({
    message: 'The values file:',
    problem: (path) => (existsSync(path) ? undefined : 'There is no such file.'),
  });
  return [`--values=${file}`];
}

async function upgradeTask({ session, write }: WizardContext, release: Source, chart: string): Promise<Task> {
  const helmFlags = await askValues();
  const cluster = session.cluster.in(release.namespace ?? session.cluster.namespace);
  return {
    words: ['upgrade', release.name, chart],
    passedOn: helmFlags,
    run: () => upgrade({ ...session, cluster }, { release: release.name, chart, helmFlags }, write),
  };
}

/**
 * Asks whether a Helm release's workload has a new chart. Returns the path of the rendered manifests, a task that
 * upgrades to that chart, or `{}` if there is no new chart.
 */
export async function askNewChart(
  context: WizardContext,
  workload: Workload,
): Promise<{ to?: string } | Task> {
  const release = releaseOf(workload);
  if (!release) return {};
  const chart: Choice<'chart'> = {
    value: 'chart',
    cells: ['Yes', 'name the chart, and upgrade the release with its data'],
    detail: 'Every workload of the release is migrated as far as the chart needs it, and then Helm upgrades.',
  };
  // Where Flux or Fleet runs Helm, the upgrade is not the user's to run.
  const isRunByHand = sourcesOf(workload).length === 1;
  const answer = await choose<'chart' | 'file' | 'none'>(
    `${nameSource(release)} makes it. Is there a new chart?`,
    [
      ...(isRunByHand ? [chart] : []),
      { value: 'file', cells: ['Yes, rendered', 'take its manifests from a file'] },
      { value: 'none', cells: ['No', 'go on, and change the chart to match afterwards'] },
    ],
  );
  if (answer !== 'chart') return answer === 'file' ? { to: await askManifests() } : {};
  const name = await askText({
    message: 'The new chart, such as ./chart or repo/name:',
    problem: (typed) => (typed.startsWith('-') ? 'That is a flag.' : undefined),
  });
  return upgradeTask(context, release, name);
}
