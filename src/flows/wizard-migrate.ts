import { holdingsByWorkload, type Estate } from '../checks/audit/estate.ts';
import { auditFindings } from '../checks/audit/index.ts';
import { rowOf } from '../checks/audit/report.ts';
import { takeInventory } from '../cluster/inventory.ts';
import { AUTOSCALER_KINDS } from '../model/autoscalers.ts';
import { bySeverity, SEVERITIES } from '../model/findings.ts';
import { ref, spell } from '../model/kinds.ts';
import { groupBy } from '../model/lists.ts';
import { nameSource, sourcesOf } from '../model/marks.ts';
import { statefulSetNameProblem } from '../model/names.ts';
import type { Deployment } from '../model/objects.ts';
import { volumesNaming } from '../model/pods.ts';
import { isShared } from '../model/volumes.ts';
import { autoscalersOf } from '../plans/autoscalers.ts';
import {
  planConversion,
  type ClaimFate,
  type ConversionInput,
  type ConversionOptions,
} from '../plans/conversion.ts';
import {
  askKeepOrRename,
  askOtherReplicas,
  askStatefulSetName,
  askTemplateName,
  type Recommendation,
} from '../ui/wizard/migration.ts';
import type { Candidate } from '../ui/wizard/start.ts';
import { migrate, type MigrateOptions } from './migrate.ts';
import type { Place, Task } from './wizard-task.ts';

/** What `migrate` was given before it turned to the wizard. */
export interface MigratePreset {
  options: MigrateOptions;
  to?: string;
}

/** The riskiest first. */
export function candidatesIn(estate: Estate): Candidate[] {
  const findings = groupBy(auditFindings(estate), ({ object }) => [object]);
  const rank = ({ risk }: Candidate): number => SEVERITIES.indexOf(risk?.severity ?? 'info');
  return [...holdingsByWorkload(estate)]
    .filter(([{ kind }]) => kind === 'Deployment')
    .map(([deployment, holdings]) => {
      const objects = [deployment, ...holdings.flatMap(({ claim, volume }) => [claim, volume ?? []].flat())];
      const [risk] = bySeverity(objects.flatMap((object) => findings.get(spell(object)) ?? []));
      return { name: deployment.metadata.name, volumes: holdings.map(rowOf), risk };
    })
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

function recommend(renamed: ClaimFate[], hasMany: boolean): Recommendation {
  const source = renamed.flatMap(({ claim }) => sourcesOf(claim)).at(-1);
  if (renamed.every(({ claim }) => isShared(claim)))
    return { way: 'keep', reason: 'It is made to be shared, and others may mount it by name.' };
  if (hasMany) return { way: 'keep', reason: 'Its replicas share this data today.' };
  if (source)
    return { way: 'keep', reason: `${nameSource(source)} makes this claim, and can go on doing so.` };
  return { way: 'rename', reason: 'Charts that have a StatefulSet expect a name of this form.' };
}

async function askTemplates(
  { deployment, existingClaims }: ConversionInput,
  renamed: ClaimFate[],
  name: string,
): Promise<Record<string, string> | undefined> {
  const { volumes = [] } = deployment.spec.template.spec;
  const taken = {
    volumes: new Set(volumes.map((volume) => volume.name)),
    claims: new Set(existingClaims.map(({ metadata }) => metadata.name)),
  };
  const changed: [string, string][] = [];
  for (const fate of renamed) {
    const own = volumesNaming(deployment.spec.template.spec, fate.claim)[0]?.name ?? '';
    taken.volumes.delete(own);
    const template = await askTemplateName(fate, name, taken);
    taken.volumes.add(template);
    if (template !== fate.template) changed.push([own, template]);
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
  const renamed = (more: ConversionOptions = {}): ClaimFate[] =>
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
    // Shared claims are kept unless told otherwise, so with no others a rename needs its flag.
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

function flagsOf({ claims, name, templates = {}, otherReplicas }: ConversionOptions): string[] {
  return [
    ...(claims ? ['--claims', claims] : []),
    ...(name ? ['--name', name] : []),
    ...Object.entries(templates).flatMap(([volume, template]) => ['--template', `${volume}=${template}`]),
    ...(otherReplicas ? ['--other-replicas', otherReplicas] : []),
  ];
}

async function conversionInput({ session, estate }: Place, deployment: Deployment): Promise<ConversionInput> {
  const { namespace } = session.cluster;
  const scalers = await takeInventory(session.cluster, namespace, [...AUTOSCALER_KINDS]);
  return {
    deployment,
    existingClaims: estate.objects.PersistentVolumeClaim ?? [],
    services: [],
    autoscalers: autoscalersOf({ ...scalers, namespace, missingOwners: [] }, deployment),
  };
}

export async function migrationTask(
  place: Place,
  name: string,
  { options, to }: MigratePreset,
): Promise<Task> {
  const { session, estate, write } = place;
  const deployment = await session.cluster.get(ref('Deployment', name, session.cluster.namespace));
  const statefulSets = new Set(estate.objects.StatefulSet?.map(({ metadata }) => metadata.name));
  const chosen =
    deployment && to === undefined
      ? await askOptions(await conversionInput(place, deployment), options, statefulSets)
      : {};
  return {
    words: ['migrate', name, ...flagsOf(chosen)],
    run: () => migrate(session, { names: [name], to }, { ...options, ...chosen }, write),
  };
}
