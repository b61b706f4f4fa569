import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { count } from '../../cli/views/text.ts';
import { findingsOf } from '../diff/findings.ts';
import type { Forecast } from '../diff/forecast.ts';
import { readNamespace, readForecast } from '../diff/read.ts';
import { rowsOf } from '../diff/view.ts';
import { migrateOperation } from '../migrate/operation.ts';
import { planRelease, type Choices, type ReleaseMigration, claimsLeft } from '../migrate/whole-release.ts';
import { listJournals } from '../../engine/journal/read.ts';
import { summarizeOperation, hasEnded } from '../../engine/journal/summary.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { allWorkloads, all } from '../../kube/objects/cluster-state.ts';
import { type Ref, refOf, refKey, sameRef, kubectlArgs, kindName } from '../../kube/objects/kinds.ts';
import { Refusal, Failure } from '../../lib/errors.ts';
import { hasErrors, type Finding, info } from '../../lib/findings.ts';
import { groupBy, distinctBy } from '../../lib/lists.ts';
import { shell, type Advice, isCommand, script } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import type { HelmRevision } from '../../storage/owners/helm-release.ts';
import { HELM_RELEASE, INSTANCE, nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { isJournalOf } from '../../storage/stamp.ts';
import { prepareMany } from '../../workflow/batch.ts';
import { assertCanBePassedOn, withPipeRead, flagsFitMigration } from './helm-flags.ts';
import { originOf, renderUpgrade, upgradeArgs, type HelmUpgrade, type Rendered } from './helm.ts';
import { disksAsOfNow, PROOF_STAGE, disksOf } from './proof.ts';
import { rollbackCommand, UpgradeRecord, type Upgrade, journalsOf } from './record.ts';
import { closeCutOffRevision, ReleaseRun, titlesOf } from './release-run.ts';
import { settingsForMigrations, assuming, describeSettings, applySettings } from './settings.ts';
import {
  claimsAtRiskIn,
  failOnErrors,
  strictly,
  prepareProtection,
  withinRelease,
  howToUnprotect,
  afterProtection,
} from './stages.ts';

export interface UpgradeRequest extends HelmUpgrade, Pick<Choices, 'leave' | 'snapshot' | 'otherReplicas'> {
  becomes?: Record<string, string>;
}

/** Flux and Argo CD would undo an upgrade that is not in Git. */
async function assertRunByHand({ cluster }: Session, release: string): Promise<void> {
  const state = await readNamespace(cluster, cluster.namespace);
  const owner = [...allWorkloads(state), ...all(state, 'PersistentVolumeClaim')]
    .filter(
      ({ metadata }) => (metadata.annotations?.[HELM_RELEASE] ?? metadata.labels?.[INSTANCE]) === release,
    )
    .flatMap((one) => allSourcesOf(state, one))
    .find(({ kind }) => kind !== 'Helm');
  if (owner)
    throw new Refusal(
      `${release} belongs to ${nameSource(owner)}, which would undo an upgrade that it did not make.`,
      [
        'Follow docs/guides/gitops.md. Render the new version into a file, and before you commit it:',
        shell`kubectl storage diff -f FILE -n ${cluster.namespace}`,
        shell`kubectl storage migrate --to FILE -n ${cluster.namespace}`,
      ],
    );
}

function forecastFor(
  { cluster }: Session,
  { release, becomes }: UpgradeRequest,
  { manifests }: Rendered,
): Promise<Forecast[]> {
  return readForecast(cluster, { manifests, home: cluster.namespace, release, becomes, isWhole: () => true });
}

/** All the release's claims if its storage changes. A later run protects only those that still need it. */
function claimsToProtect(
  forecasts: Forecast[],
  { members }: ReleaseMigration,
  earlier: Upgrade | undefined,
): Ref[] {
  if (earlier?.protecting) return earlier.protecting;
  const migrated = earlier?.migrations.map(({ subject }) => subject) ?? [];
  if (migrated.length > 0) return claimsAtRiskIn(forecasts, migrated);
  const claims = forecasts.flatMap((forecast) => forecast.claims);
  const changes =
    members.length > 0 || claims.some(({ eventual }) => eventual !== 'kept' && eventual !== 'grown');
  return changes ? claims.map(({ claim }) => refOf(claim)) : [];
}

async function migrationsOf(
  cluster: Cluster,
  { subjects, parked }: ReleaseMigration,
): Promise<Upgrade['migrations']> {
  const migrations: Upgrade['migrations'] = [];
  const all = [...subjects, ...parked.map(({ plan }) => plan.subject)];
  for (const [namespace, own] of groupBy(all, (subject) => [subject.namespace ?? ''])) {
    const ended = (await listJournals(cluster, namespace)).map(summarizeOperation).filter(hasEnded);
    for (const subject of own)
      migrations.push({
        subject,
        earlier: ended.map(({ name }) => name).filter((name) => isJournalOf(name, subject)),
      });
  }
  return migrations;
}

/** The record that this run continues: that of an unfinished upgrade, or of the same upgrade run once more. */
function recordToContinue(
  { upgrade }: UpgradeRecord,
  deployed: HelmRevision | undefined,
  rendered: Rendered,
): Upgrade | undefined {
  if (!upgrade || !deployed) return undefined;
  if (upgrade.state === 'upgrading') return deployed.number <= upgrade.last ? upgrade : undefined;
  const isRepeat =
    upgrade.state === 'upgraded' &&
    deployed.number === upgrade.last &&
    originOf(deployed) === originOf(rendered);
  return isRepeat ? upgrade : undefined;
}

/** An upgrade from the middle of a rollback would start from workloads that are parked, or that run without their data. */
async function assertNotOnItsWayBack(
  cluster: Cluster,
  { release, upgrade }: UpgradeRecord,
  revisions: HelmRevision[],
): Promise<void> {
  const deployed = revisions.find(({ status }) => status === 'deployed');
  const old = revisions.find(({ number }) => number === upgrade?.from);
  if (!upgrade || !deployed || !old) return;
  const journals = (await journalsOf(cluster, upgrade)).map(({ configMap }) => summarizeOperation(configMap));
  const goBack = rollbackCommand(release, cluster.namespace);
  const isOurs = deployed.number <= upgrade.last;
  if (isOurs && upgrade.state === 'rolling-back' && !journals.every(hasEnded))
    throw new Refusal(`The rollback of Helm release ${release} is not finished.`, ['To finish it:', goBack]);
  if (
    !isOurs &&
    deployed.manifest === old.manifest &&
    journals.some(({ status }) => ['parked', 'completed'].includes(status))
  )
    throw new Refusal(
      `Helm has taken ${release} back to revision ${old.number}, but its data is still where the upgrade put it.`,
      ['First give the old workloads their data back:', goBack],
    );
}

/** What stands between the cluster as it is now and Helm's upgrade. Checked last before Helm runs. */
async function assertSafeNow(session: Session, request: UpgradeRequest, planned: Rendered): Promise<void> {
  const rendered = await renderUpgrade(session, request, planned.chartVersion);
  if (originOf(rendered) !== originOf(planned))
    throw new Failure('The chart or its values have changed since the plan was made.');
  const forecasts = await forecastFor(session, request, rendered);
  const findings = forecasts.flatMap((forecast) =>
    findingsOf(forecast, { migrated: [], leave: claimsLeft(forecasts, request.leave), migrate: () => [] }),
  );
  failOnErrors(
    session,
    strictly(findings),
    'Helm was not run, because the upgrade is not safe as the cluster is now.',
  );
}

/** The record that this run starts from. */
async function recordOf(
  cluster: Cluster,
  leave: string[],
  { forecasts, migration }: { forecasts: Forecast[]; migration: ReleaseMigration },
  earlier: Upgrade | undefined,
  deployed = 0,
): Promise<Upgrade> {
  const migrations = [...(earlier?.migrations ?? []), ...(await migrationsOf(cluster, migration))];
  const recorded = await disksAsOfNow(cluster, earlier?.disks);
  const today = disksOf(forecasts, leave);
  // An earlier run knows who had each volume at first, and this one knows who is to have it in the end.
  const disks = [
    ...recorded.map((disk) => {
      const now = today.find(
        ({ volume, before }) =>
          volume === disk.volume &&
          [disk.before, disk.after].some((one) => one && before && sameRef(one, before)),
      );
      return now ? { ...disk, after: now.after } : disk;
    }),
    ...today
      .filter(({ volume }) => !recorded.some((disk) => disk.volume === volume))
      .map((disk) => (earlier ? { ...disk, before: undefined } : disk)),
  ];
  return {
    state: 'upgrading',
    from: earlier?.from ?? deployed,
    last: earlier?.last ?? deployed,
    protecting: claimsToProtect(forecasts, migration, earlier),
    migrations: distinctBy(migrations, ({ subject }) => refKey(subject)),
    disks,
  };
}

/** A refused migration may advise a flag that is for one workload, which only `migrate` has. */
function flagsOfMigrate(
  { release, chart }: UpgradeRequest,
  { findings, runPlan: { plan } }: PreparedOperation,
): Finding[] {
  const advice = findings.flatMap(({ severity, fix }) => (severity === 'error' ? fix : []));
  if (!advice.some((line) => !isCommand(line) && /--(name|template|keep-claim|claims)\b/.test(line)))
    return [];
  const render = shell`helm upgrade ${release} ${chart} --dry-run=server -n ${plan.namespace}`;
  const migrate = shell`kubectl storage migrate ${kubectlArgs(plan.subject)} --to - --yes`;
  const fix = [
    "Add the flag to this, and give Helm the upgrade's own flags. Then run upgrade again:",
    script`${render} | ${migrate}`,
  ];
  return [
    info(
      'flag-of-migrate',
      kindName(plan.subject),
      'The advice above names a flag that only migrate has.',
      fix,
    ),
  ];
}

async function planUpgrade(
  session: Session,
  request: UpgradeRequest,
  record: UpgradeRecord,
  options: WriteOptions,
) {
  const { cluster } = session;
  const { release, snapshot, otherReplicas, helmFlags } = request;
  const revisions = await closeCutOffRevision(session, record, options);
  const deployed = revisions.find(({ status }) => status === 'deployed');
  await assertNotOnItsWayBack(cluster, record, revisions);
  const rendered = await renderUpgrade(session, request);
  const forecasts = await forecastFor(session, request, rendered);
  const leave = claimsLeft(forecasts, request.leave);
  const migration = await planRelease(
    cluster,
    forecasts,
    { leave, snapshot, otherReplicas },
    { protects: true },
  );
  const { members, subjects, parked } = migration;
  const earlier = recordToContinue(record, deployed, rendered);
  const upgraded = await recordOf(cluster, leave, { forecasts, migration }, earlier, deployed?.number);
  const migrates = members.length + parked.length > 0;
  const findings = [...strictly(migration.findings), ...(migrates ? flagsFitMigration(helmFlags) : [])];
  const inputs = { manifests: rendered.manifests, together: subjects, isReleaseChecked: true };
  const protection = await prepareProtection(
    session,
    hasErrors(findings) ? [] : (upgraded.protecting ?? []),
    options,
  );
  const prepared = await prepareMany(
    session,
    migrateOperation,
    hasErrors(findings) ? [] : members,
    options,
    inputs,
    true,
  );
  const settings = settingsForMigrations(rendered.manifests, cluster.namespace, prepared);
  const migrations = prepared.map((one) =>
    withinRelease(afterProtection(protection, assuming(settings, one))),
  );
  const plan = {
    title: `Upgrade Helm release ${release} to ${rendered.chart} ${rendered.chartVersion}`,
    claims: rowsOf(forecasts),
    findings: [...findings, ...migrations.flatMap((one) => flagsOfMigrate(request, one))],
    operations: [...protection, ...migrations],
    stages: [
      ...titlesOf(protection),
      ...describeSettings(settings),
      ...titlesOf(migrations),
      `Run helm upgrade, with the same chart and values${migrates || protection.length > 0 ? '' : '. No storage changes'}`,
      ...(migrates ? ['Delete the old workloads and claims that Helm has left, but no disk'] : []),
      PROOF_STAGE,
    ],
    question: members.length > 0 ? `Migrate ${count(members.length, 'workload')} and upgrade?` : 'Upgrade?',
  };
  upgraded.hasSettings = earlier?.hasSettings === true || settings.length > 0;
  return { plan, upgraded, rendered, protection, settings, migrations };
}

export async function upgrade(
  session: Session,
  given: UpgradeRequest,
  options: WriteOptions,
): Promise<number> {
  const { release } = given;
  assertCanBePassedOn(given.helmFlags);
  const { flags: helmFlags, input } = await withPipeRead(given.helmFlags);
  const request = { ...given, helmFlags, input };
  await assertRunByHand(session, release);
  const record = await UpgradeRecord.open(session, release);
  const goBack = rollbackCommand(release, session.cluster.namespace);
  const { plan, upgraded, rendered, protection, settings, migrations } = await planUpgrade(
    session,
    request,
    record,
    options,
  );
  const wayBack = (lead: string): Advice[] => (upgraded.from > 0 ? [lead, goBack] : []);
  const afterFailure = [
    'To go on, run the same command again.',
    ...wayBack('To take the whole release back:'),
  ];
  const run = new ReleaseRun(session, record, options, afterFailure);
  const work = async (): Promise<Advice[]> => {
    await run.operate(protection);
    await record.save({ protecting: undefined });
    await applySettings(session.cluster, release, settings);
    await run.operate(migrations);
    await assertSafeNow(session, request, rendered);
    await run.helm(upgradeArgs(request, rendered.chartVersion), input);
    await run.finish(upgraded);
    await run.prove(upgraded, 'after');
    await record.save({ state: 'upgraded' });
    return [
      ...(upgraded.migrations.length + protection.length > 0 ? howToUnprotect(upgraded, 'after') : []),
      ...wayBack(
        `To go back to revision ${upgraded.from}${upgraded.migrations.length > 0 ? ' with the data, which helm rollback would leave behind' : ''}:`,
      ),
    ];
  };
  return (await run.propose(plan)) ?? run.run(plan, upgraded, 'completed', work);
}
