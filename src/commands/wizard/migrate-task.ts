import { usagesByWorkload, type Inventory } from '../../workflow/inventory/inventory.ts';
import { auditFindings } from '../audit/checks/index.ts';
import { readLeanState } from '../../workflow/inventory/lean-state.ts';
import { rowOf } from '../audit/report.ts';
import { planConversion } from '../../planning/conversion/plan.ts';
import type { ClaimMapping, ConversionInput, ConversionOptions } from '../../planning/conversion/types.ts';
import { AUTOSCALER_KINDS } from '../../kube/objects/autoscalers.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { statefulSetNameProblem } from '../../kube/objects/names.ts';
import { volumesNaming } from '../../kube/objects/pods.ts';
import type { Deployment } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { bySeverity, SEVERITIES } from '../../lib/findings.ts';
import { migrate, type MigratePreset } from '../migrate/command.ts';
import { conversionArgs } from '../migrate/request.ts';
import { nameSource, sourcesOf } from '../../storage/owners/marks.ts';
import { autoscalersOf } from '../../planning/autoscalers.ts';
import { groupBy } from '../../lib/lists.ts';
import { askNewChart } from './new-chart.ts';
import { once } from './questions/history.ts';
import {
  askKeepOrRename,
  askOtherReplicas,
  askStatefulSetName,
  askTemplateName,
  type Recommendation,
} from './questions/migration.ts';
import type { Candidate } from './questions/start.ts';
import type { WizardContext, Task } from './task.ts';

/** The Deployments that can be migrated, the riskiest first. */
export function candidatesIn(storage: Inventory): Candidate[] {
  const findings = groupBy(auditFindings(storage), ({ object }) => [object]);
  const rank = ({ risk }: Candidate): number => SEVERITIES.indexOf(risk?.severity ?? 'info');
  return [...usagesByWorkload(storage)]
    .filter(([{ kind }]) => kind === 'Deployment')
    .map(([deployment, usages]) => {
      const objects = [deployment, ...usages.flatMap(({ claim, volume }) => [claim, volume ?? []].flat())];
      const [risk] = bySeverity(objects.flatMap((object) => findings.get(kindName(object)) ?? []));
      return { name: deployment.metadata.name, volumes: usages.map(rowOf), risk };
    })
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

function recommend(renamed: ClaimMapping[], hasMany: boolean): Recommendation {
  const sources = renamed.flatMap(({ claim }) => sourcesOf(claim));
  // Helm is no reason to keep the claim: a chart version with a StatefulSet no longer renders it.
  const source = sources.some(({ kind }) => kind === 'Helm') ? undefined : sources.at(-1);
  if (renamed.every(({ claim }) => isShared(claim)))
    return { way: 'keep', reason: 'It is made to be shared, and others may mount it by name.' };
  if (hasMany) return { way: 'keep', reason: 'Its replicas share this data today.' };
  if (source)
    return { way: 'keep', reason: `${nameSource(source)} makes this claim, and can go on doing so.` };
  return { way: 'rename', reason: 'Charts that have a StatefulSet expect a name of this form.' };
}

async function askTemplates(
  { deployment, existingClaims }: ConversionInput,
  renamed: ClaimMapping[],
  name: string,
): Promise<Record<string, string> | undefined> {
  const { volumes = [] } = deployment.spec.template.spec;
  const taken = {
    volumes: new Set(volumes.map((volume) => volume.name)),
    claims: new Set(existingClaims.map(({ metadata }) => metadata.name)),
  };
  const changed: [string, string][] = [];
  for (const mapping of renamed) {
    const own = volumesNaming(deployment.spec.template.spec, mapping.claim)[0]?.name ?? '';
    taken.volumes.delete(own);
    const template = await askTemplateName(mapping, name, taken);
    taken.volumes.add(template);
    if (template !== mapping.template) changed.push([own, template]);
  }
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

/** Only what the flags leave open is asked, and only what differs from the default is returned. */
async function askOptions(
  input: ConversionInput,
  given: ConversionOptions,
  statefulSets: Set<string>,
): Promise<ConversionOptions> {
  const own = input.deployment.metadata.name;
  const chosen: ConversionOptions = {};
  const renamed = (more: ConversionOptions = {}): ClaimMapping[] =>
    planConversion(input, { ...given, ...chosen, ...more }).claims.filter(({ template }) => template);
  const needsReplicaChoice = (more: ConversionOptions = {}): boolean =>
    planConversion(input, { ...given, ...chosen, ...more }).findings.some(
      ({ id }) => id === 'several-replicas',
    );
  const askName = async (): Promise<void> => {
    const name = await askStatefulSetName(given.name ?? chosen.name ?? own, statefulSets);
    if (name !== (given.name ?? own)) chosen.name = name;
  };
  if (!given.name && (statefulSets.has(own) || statefulSetNameProblem(own))) await askName();
  if (!given.claims && !given.keepClaims) {
    // Shared claims are kept by default, so if all claims are shared, renaming needs `--claims rename`.
    const renaming: ConversionOptions = renamed().length > 0 ? {} : { claims: 'rename' };
    const answer = await askKeepOrRename(
      renamed(renaming),
      recommend(renamed(renaming), needsReplicaChoice(renaming)),
    );
    Object.assign(chosen, answer === 'keep' ? { claims: 'keep' } : renaming);
    if (answer === 'names' && !chosen.name) await askName();
    const templates =
      answer === 'names' && (await askTemplates(input, renamed(), chosen.name ?? given.name ?? own));
    if (templates) chosen.templates = { ...given.templates, ...templates };
  }
  if (needsReplicaChoice()) chosen.otherReplicas = await askOtherReplicas();
  return chosen;
}

async function conversionInput(
  { session, storage }: WizardContext,
  deployment: Deployment,
): Promise<ConversionInput> {
  const { namespace } = session.cluster;
  const scalers = await once(() => readLeanState(session.cluster, namespace, [...AUTOSCALER_KINDS]));
  return {
    deployment,
    existingClaims: storage.objects.PersistentVolumeClaim ?? [],
    services: [],
    autoscalers: autoscalersOf(scalers, deployment),
  };
}

export async function migrationTask(
  context: WizardContext,
  name: string,
  { options }: MigratePreset,
): Promise<Task> {
  const { session, storage, write } = context;
  const deployment = await once(() =>
    session.cluster.get(ref('Deployment', name, session.cluster.namespace)),
  );
  // These flags do not go with --to.
  const isShaped = options.claims ?? options.keepClaims ?? options.service ?? options.podManagementPolicy;
  const chart = deployment && !isShaped ? await askNewChart(context, deployment) : {};
  if ('run' in chart) return chart;
  const { to } = chart;
  const statefulSets = new Set(storage.objects.StatefulSet?.map(({ metadata }) => metadata.name));
  const chosen =
    deployment && to === undefined
      ? await askOptions(await conversionInput(context, deployment), options, statefulSets)
      : {};
  return {
    words: ['migrate', name, ...conversionArgs(chosen), ...(to ? ['--to', to] : [])],
    usesPreset: true,
    run: () => migrate(session, { names: [name], to }, { ...options, ...chosen }, write),
  };
}
