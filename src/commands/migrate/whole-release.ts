// `migrate --to` with no name, and the migrations of `upgrade`: every workload that the new version cannot just update.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { findingsOf, isAmong, needMigration, type Remedies } from '../diff/findings.ts';
import type { Forecast } from '../diff/forecast.ts';
import { readForecast, parseBecomes } from '../diff/read.ts';
import { type Journal, listJournals, parseJournal } from '../../engine/journal/read.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import { intentOf } from '../../engine/plan/intent.ts';
import { directionOf, firstRun } from '../../engine/run-plan.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { claimsOfTarget } from '../../kube/objects/cluster-state.ts';
import { type Ref, kindName, ref } from '../../kube/objects/kinds.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { UsageError } from '../../lib/errors.ts';
import { hasErrors, type Finding, bySeverity } from '../../lib/findings.ts';
import type { Advice } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import type { Source } from '../../storage/owners/marks.ts';
import { type Member, prepareMany } from '../../workflow/batch.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { TARGET_KINDS } from '../../workflow/selection.ts';
import { migrateOperation } from './operation.ts';
import { type MigrateRequest, migrateRequest, subjectOf } from './request.ts';
import { sayingWhere } from './rest-of-release.ts';

export type Choices = Pick<
  MigrateRequest,
  'leave' | 'snapshot' | 'otherReplicas' | 'restoreReclaimPolicy' | 'sourcePaused'
>;

export interface ReleaseMigration {
  /** New migrations, and those that an earlier run left unfinished. */
  members: Member<MigrateRequest>[];
  subjects: Ref[];
  /** The migrations that are done, and wait for the upgrade or sync. */
  parked: Journal[];
  /** What the upgrade would do that these migrations do not prevent. */
  findings: Finding[];
}

/** The migrations of this release's workloads that have not ended. */
async function migrationsUnderWay(cluster: Cluster, { release }: Forecast): Promise<Journal[]> {
  const { namespace } = release.state;
  const journals = (await ignoreStatus([403], listJournals(cluster, namespace))) ?? [];
  const wanted = new Set(release.newWorkloads.map(kindName));
  const owned = new Set(release.withParked.filter((one) => release.owns(one)).map(kindName));
  return journals
    .filter((configMap) => {
      const { command, status } = summarizeOperation(configMap);
      return command === 'migrate' && ['running', 'stopped', 'parked'].includes(status);
    })
    .map(parseJournal)
    .filter(({ plan }) => {
      const replacement = intentOf(plan).workloads.replacement?.object ?? plan.subject;
      return wanted.has(kindName(replacement)) || owned.has(kindName(plan.subject));
    });
}

function requestFor(
  { release, claims }: Forecast,
  old: Workload,
  { leave = [], otherReplicas, ...choices }: Choices,
): MigrateRequest {
  const { name } = old.metadata;
  const heir = release.heirOf(old) ?? old;
  // A migration leaves a volume of the pod behind, and with it that volume's claim of every replica.
  const left = claims
    .filter(({ claim }) => leave.includes(kindName(claim)))
    .flatMap(({ successions }) => successions.filter((one) => one.old === old && one.isBlank))
    .flatMap(({ volumes }) => volumes.slice(0, 1));
  return {
    command: 'migrate',
    [isStatefulSet(old) ? 'statefulSet' : 'deployment']: name,
    ...choices,
    name: heir.metadata.name === name ? undefined : heir.metadata.name,
    leave: left.length > 0 ? [...new Set(left)] : undefined,
    otherReplicas: !isStatefulSet(old) && isStatefulSet(heir) ? otherReplicas : undefined,
    fromManifests: true,
  };
}

/** A workload that keeps no claim has no data to take along, unless its update would be rejected. */
function hasDataToKeep({ claims, rejections }: Forecast, old: Workload, { leave = [] }: Choices): boolean {
  const own = claims.filter(({ successions }) => successions.some((one) => one.old === old));
  const isAllLeft =
    own.length > 0 &&
    own.every(
      ({ claim, successions }) =>
        leave.includes(kindName(claim)) && successions.some(({ isBlank }) => isBlank),
    );
  return !isAllLeft || rejections.some(({ curedBy }) => curedBy.includes(old));
}

/** `migrate` would advise flags that are for one workload, so a claim without a place is reported here. */
function findingsBeside(forecast: Forecast, remedies: Remedies, unfinished: Ref[]): Finding[] {
  const placeless = forecast.claims.filter(({ successions }) =>
    successions.some(
      ({ old, isBlank, instead }) =>
        isBlank && !instead && isAmong(old, remedies.migrated) && !isAmong(old, unfinished),
    ),
  );
  const rest = { ...forecast, claims: forecast.claims.filter((one) => !placeless.includes(one)) };
  return [
    ...findingsOf({ ...forecast, claims: placeless, rejections: [] }, { ...remedies, migrated: [] }),
    ...findingsOf(rest, remedies),
  ];
}

export async function planRelease(
  cluster: Cluster,
  forecasts: Forecast[],
  choices: Choices,
  { protects = false } = {},
): Promise<ReleaseMigration> {
  const planned: ReleaseMigration = { members: [], subjects: [], parked: [], findings: [] };
  for (const forecast of forecasts) {
    const { namespace } = forecast.release.state;
    const journals = await migrationsUnderWay(cluster, forecast);
    const open = journals.filter(
      ({ progress }) => progress.state === 'open' && directionOf(progress) !== 'finish',
    );
    const unfinished = open.flatMap(({ plan }) => {
      const { replacement } = intentOf(plan).workloads;
      return replacement ? [plan.subject, replacement.object] : [plan.subject];
    });
    const fresh = needMigration(forecast).filter(
      (one) => !isAmong(one, unfinished) && hasDataToKeep(forecast, one, choices),
    );
    const requests = [
      ...open.map(({ plan }) => migrateRequest.parse(plan.request)),
      ...fresh.map((old) => requestFor(forecast, old, choices)),
    ];
    const subjects = requests.map((request) => subjectOf(request, namespace));
    const remedies = { migrated: [...subjects, ...unfinished], leave: choices.leave ?? [], protects };
    const findings = findingsBeside(forecast, remedies, unfinished);
    planned.members.push(...requests.map((request) => ({ namespace, request })));
    planned.subjects.push(...subjects);
    planned.parked.push(...journals.filter((one) => !open.includes(one)));
    planned.findings.push(
      ...findings.map((one) => (forecasts.length > 1 ? sayingWhere(one, namespace) : one)),
    );
  }
  return planned;
}

/** The claims that `--leave` names, as `pvc/NAME`. A workload stands for all of its claims. */
export function claimsLeft(forecasts: Forecast[], leave: string[] = []): string[] {
  return forecasts.flatMap(({ release: { state } }) =>
    parseTargets(leave, TARGET_KINDS, state.namespace).flatMap((target) =>
      claimsOfTarget(state, target).map(kindName),
    ),
  );
}

/** The release as a whole, shown like an operation without steps, so that its errors refuse the others. */
function asOperation(namespace: string, findings: Finding[], notes: Advice[]): PreparedOperation {
  const builder = new PlanBuilder({ command: 'migrate' }, ref('Namespace', namespace), namespace);
  builder.notes.push(...notes);
  const plan = builder.build('Migrate to the new version');
  return {
    title: plan.title,
    runPlan: firstRun(plan, ref('ConfigMap', '', namespace)),
    findings: bySeverity(findings),
    objects: {},
  };
}

export async function migrateRelease(
  session: Session,
  to: string,
  { becomes, ...choices }: Choices & { becomes?: string[] },
  write: WriteOptions,
): Promise<number> {
  const { cluster } = session;
  const { readApplied } = await import('../../yaml/build.ts');
  const { manifests, hooks, release, namespace: home = cluster.namespace } = await readApplied([to]);
  if (manifests.length === 0)
    throw new UsageError('The manifests given to --to hold no object.', [
      'If they come from a pipe, see why the command before it failed.',
    ]);
  if (home !== cluster.namespace)
    throw new UsageError(
      `Helm rendered this for namespace ${home}, and the migration is in ${cluster.namespace}.`,
      ['Give both commands the same -n.'],
    );
  // Helm renders the whole release. The manifests from a repository may be only a part of it.
  const isWhole = (owners: Source[]): boolean => owners.length === 1 && owners[0]?.kind === 'Helm';
  const forecasts = await readForecast(cluster, {
    manifests: [...manifests, ...hooks],
    home,
    release,
    isWhole,
    becomes: parseBecomes(becomes),
  });
  const leave = claimsLeft(forecasts, choices.leave);
  const { members, subjects, parked, findings } = await planRelease(cluster, forecasts, {
    ...choices,
    leave,
  });
  const inputs = { manifests, manifestsFrom: to, together: subjects, isReleaseChecked: true };
  const [first, ...others] = hasErrors(findings)
    ? []
    : await prepareMany(session, migrateOperation, members, write, inputs);
  const notes = [
    'No workload needs to be migrated to these manifests.',
    ...(parked.length > 0
      ? ['Once they have been applied:', ...parked.map(({ ref }) => journalCommand('finish', ref))]
      : []),
  ];
  const operations = first
    ? [{ ...first, findings: bySeverity([...first.findings, ...findings]) }, ...others]
    : [asOperation(home, findings, notes)];
  return confirmAndRun(session, operations, write);
}
