import { usagesByWorkload } from '../../workflow/inventory/inventory.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { isDnsLabel, ordinalClaimName } from '../../kube/objects/names.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { templateNamesOf } from '../../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../../kube/objects/types.ts';
import { firstOrdinal } from '../../kube/objects/volumes.ts';
import { migrate, type MigratePreset } from '../migrate/command.ts';
import { conversionArgs } from '../migrate/request.ts';
import { NONE } from '../../cli/views/text.ts';
import { askManifests, askNewChart } from './new-chart.ts';
import { askText } from './questions/ask-text.ts';
import { choose, pick, type Choice } from './questions/choose.ts';
import { askStatefulSetName } from './questions/migration.ts';
import type { Task, WizardContext } from './task.ts';

type Changes = MigratePreset & { to?: string };
type Change = 'name' | 'templates' | 'kind' | 'manifests';

export function statefulSetsIn({ storage }: WizardContext): StatefulSet[] {
  return [...usagesByWorkload(storage).keys()].filter(
    (user): user is StatefulSet =>
      user.kind === 'StatefulSet' && !isParked((user as StatefulSet).spec.template.spec),
  );
}

function askStatefulSet(statefulSets: StatefulSet[]): Promise<StatefulSet> {
  return pick('Change which StatefulSet?', {
    header: ['NAME', 'REPLICAS', 'TEMPLATES'],
    rows: statefulSets.map((one) => ({
      value: one,
      cells: [one.metadata.name, String(one.spec.replicas ?? 1), templateNamesOf(one).join() || NONE],
    })),
  });
}

function askChange(statefulSet: StatefulSet): Promise<Change> {
  const templates: Choice<Change> = {
    value: 'templates',
    cells: ['Its claim templates', 'rename them, and the claims'],
  };
  const kind: Choice<Change> = { value: 'kind', cells: ['Its kind', 'make it a Deployment'] };
  return choose<Change>('What is to change? The data stays on its disks.', [
    { value: 'name', cells: ['Its name', 'rename it, with its pods and claims'] },
    ...(templateNamesOf(statefulSet).length > 0 ? [templates] : []),
    ...((statefulSet.spec.replicas ?? 1) === 1 ? [kind] : []),
    { value: 'manifests', cells: ['Its manifest', 'replace it by the one in a file'] },
  ]);
}

async function askTemplates(statefulSet: StatefulSet): Promise<Record<string, string>> {
  const olds = templateNamesOf(statefulSet);
  const taken = new Set([...olds, ...(statefulSet.spec.template.spec.volumes ?? []).map(({ name }) => name)]);
  const renamed: Record<string, string> = {};
  for (const old of olds) {
    const mustChange = old === olds.at(-1) && Object.keys(renamed).length === 0;
    const name = await askText({
      message: `The new name of template ${old}:`,
      suggestion: mustChange ? undefined : old,
      problem: (typed) => {
        if (typed === old) return mustChange ? 'That would change nothing.' : undefined;
        if (taken.has(typed)) return 'Another volume of the pod has that name.';
        return isDnsLabel(typed)
          ? undefined
          : 'The name must consist of up to 63 lower-case letters, digits and inner hyphens.';
      },
      preview: (typed) =>
        `Its first claim will be ${ordinalClaimName(typed, statefulSet.metadata.name, firstOrdinal(statefulSet))}.`,
    });
    taken.add(name);
    if (name !== old) renamed[old] = name;
  }
  return renamed;
}

async function askWhatChanges({ storage }: WizardContext, statefulSet: StatefulSet): Promise<Changes> {
  const change = await askChange(statefulSet);
  if (change === 'manifests') return { options: {}, to: await askManifests() };
  if (change === 'kind') return { options: { kind: 'deployment' } };
  if (change === 'templates') return { options: { templates: await askTemplates(statefulSet) } };
  const taken = new Set(storage.objects.StatefulSet?.map(({ metadata }) => metadata.name));
  return { options: { name: await askStatefulSetName(undefined, taken) } };
}

export async function statefulSetTask(context: WizardContext): Promise<Task> {
  const statefulSet = await askStatefulSet(statefulSetsIn(context));
  const chart = await askNewChart(context, statefulSet);
  if ('run' in chart) return chart;
  const { options, to }: Changes = chart.to
    ? { options: {}, to: chart.to }
    : await askWhatChanges(context, statefulSet);
  const target = kindName(statefulSet);
  const flags = [...conversionArgs(options), ...(options.kind ? ['--kind', options.kind] : [])];
  return {
    words: ['migrate', target, ...flags, ...(to ? ['--to', to] : [])],
    run: () => migrate(context.session, { names: [target], to }, options, context.write),
  };
}
