import { existsSync } from 'node:fs';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { EXIT } from '../../lib/errors.ts';
import { shell, withArgs, script } from '../../lib/shell.ts';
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

/** Only the user knows the values of the upgrade, so the wizard does not run Helm. */
function adviceTask({ session }: WizardContext, workload: Workload, release: Source, chart: string): Task {
  const { namespace } = session.cluster;
  const upgrade = shell`helm upgrade ${release.name} ${chart} -n ${release.namespace ?? namespace}`;
  const render = withArgs(upgrade, '--dry-run=server');
  const migrate = shell`kubectl storage migrate ${kindName(workload)} --to - -n ${namespace}`;
  const finish = shell`kubectl storage finish ${kindName(workload)} --yes -n ${namespace}`;
  const { out } = session.terminal;
  const advice = [
    'Nothing was changed. Migrate first and upgrade second, and give each helm command the values of the upgrade. To see the plan:',
    script`${render} | ${withArgs(migrate, '--dry-run')}`,
    'To migrate, upgrade and finish, each only if the one before has succeeded:',
    script`${render} | ${withArgs(migrate, '--yes')} && ${upgrade} && ${finish}`,
  ];
  return {
    run() {
      out.print(out.advice(advice));
      return Promise.resolve(EXIT.done);
    },
  };
}

/**
 * Asks whether a Helm release's workload has a new chart. Returns the path of the rendered manifests, a task that
 * prints the commands for that chart, or `{}` if there is no new chart.
 */
export async function askNewChart(
  context: WizardContext,
  workload: Workload,
): Promise<{ to?: string } | Task> {
  const release = releaseOf(workload);
  if (!release) return {};
  const chart: Choice<'chart'> = {
    value: 'chart',
    cells: ['Yes', 'name the chart, and get the commands for it'],
    detail: 'The workload is then made as the chart has it, so that the upgrade adopts it.',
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
  return adviceTask(context, workload, release, name);
}
