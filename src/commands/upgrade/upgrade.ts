import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { count } from '../../cli/views/text.ts';
import { findingsOf } from '../diff/findings.ts';
import type { Forecast } from '../diff/forecast.ts';
import { readNamespace, readForecast } from '../diff/read.ts';
import { rowsOf } from '../diff/view.ts';
import { migrateOperation } from '../migrate/operation.ts';
import {
  planRelease,
  assertLeavesClaims,
  type Choices,
  type ReleaseMigration,
} from '../migrate/whole-release.ts';
import { listJournals } from '../../engine/journal/read.ts';
import { summarizeOperation, hasEnded } from '../../engine/journal/summary.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { allWorkloads, all } from '../../kube/objects/cluster-state.ts';
import { type Ref, refOf, kindName, refKey } from '../../kube/objects/kinds.ts';
import { Refusal, Failure } from '../../lib/errors.ts';
import { hasErrors } from '../../lib/findings.ts';
import { groupBy, distinctBy } from '../../lib/lists.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import type { HelmRevision } from '../../storage/owners/helm-release.ts';
import { HELM_RELEASE, INSTANCE, nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { isJournalOf } from '../../storage/stamp.ts';
import { prepareMany } from '../../workflow/batch.ts';
import { assertCanBePassedOn, withPipeRead, flagsFitMigration } from './helm-flags.ts';
import { originOf, renderUpgrade, upgradeArgs, type HelmUpgrade, type Rendered } from './helm.ts';
import { disksToKeep, disksAsOfNow } from './proof.ts';
import { rollbackCommand, UpgradeRecord, type Upgrade } from './record.ts';
import { closeCutOffRevision, ReleaseRun, titlesOf } from './release-run.ts';
import { settingsForMigrations, assuming, describeSettings, applySettings } from './settings.ts';
import {
  claimsAtRiskIn,
  failOnErrors,
  strictly,
  prepareProtection,
  withinRelease,
  howToUnprotect,
} from './stages.ts';

export interface UpgradeRequest extends HelmUpgrade, Pick<Choices, 'leave' | 'snapshot'> {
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
  const claims = forecasts.flatMap((forecast) => forecast.claims);
  const changes =
    members.length > 0 || claims.some(({ eventual }) => eventual !== 'kept' && eventual !== 'grown');
  if (earlier?.migrations.length)
    return claimsAtRiskIn(
      forecasts,
      earlier.migrations.map(({ subject }) => subject),
    );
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

/** What stands between the cluster as it is now and Helm's upgrade. Checked last before Helm runs. */
async function assertSafeNow(session: Session, request: UpgradeRequest, planned: Rendered): Promise<void> {
  const rendered = await renderUpgrade(session, request, planned.chartVersion);
  if (originOf(rendered) !== originOf(planned))
    throw new Failure('The chart or its values have changed since the plan was made.');
  const forecasts = await forecastFor(session, request, rendered);
  const findings = forecasts.flatMap((forecast) =>
    findingsOf(forecast, { migrated: [], leave: request.leave ?? [], migrate: () => [] }),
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
  { leave }: UpgradeRequest,
  { forecasts, migration }: { forecasts: Forecast[]; migration: ReleaseMigration },
  earlier: Upgrade | undefined,
  deployed = 0,
): Promise<Upgrade> {
  const migrations = [...(earlier?.migrations ?? []), ...(await migrationsOf(cluster, migration))];
  const disks = [...(await disksAsOfNow(cluster, earlier?.disks)), ...disksToKeep(forecasts, leave)];
  // A claim that the user leaves now is no longer waited for.
  const left = forecasts
    .flatMap(({ claims }) => claims)
    .filter(
      ({ claim, successions }) =>
        leave?.includes(kindName(claim)) && successions.some(({ isBlank }) => isBlank),
    );
  return {
    state: 'upgrading',
    from: earlier?.from ?? deployed,
    last: earlier?.last ?? deployed,
    protecting: claimsToProtect(forecasts, migration, earlier),
    migrations: distinctBy(migrations, ({ subject }) => refKey(subject)),
    disks: distinctBy(disks, ({ volume, after }) => `${volume} ${refKey(after)}`).filter(
      ({ volume }) => !left.some(({ claim }) => claim.spec.volumeName === volume),
    ),
  };
}

async function planUpgrade(
  session: Session,
  request: UpgradeRequest,
  record: UpgradeRecord,
  options: WriteOptions,
) {
  const { cluster } = session;
  const { release, leave, snapshot, helmFlags } = request;
  const deployed = (await closeCutOffRevision(session, record, options)).find(
    ({ status }) => status === 'deployed',
  );
  const rendered = await renderUpgrade(session, request);
  const forecasts = await forecastFor(session, request, rendered);
  assertLeavesClaims(forecasts, leave);
  const migration = await planRelease(cluster, forecasts, { leave, snapshot }, { protects: true });
  const { members, subjects, parked } = migration;
  const earlier = recordToContinue(record, deployed, rendered);
  const upgraded = await recordOf(cluster, request, { forecasts, migration }, earlier, deployed?.number);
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
  const migrations = prepared.map((one) => withinRelease(assuming(settings, one)));
  const plan = {
    title: `Upgrade Helm release ${release} to ${rendered.chart} ${rendered.chartVersion}`,
    claims: rowsOf(forecasts),
    findings,
    operations: [...protection, ...migrations],
    stages: [
      ...titlesOf(protection),
      ...describeSettings(settings),
      ...titlesOf(migrations),
      `Run helm upgrade, with the same chart and values${migrates || protection.length > 0 ? '' : '. No storage changes'}`,
      ...(migrates ? ['Delete the old workloads and claims that Helm has left, but no disk'] : []),
      'Wait until each workload runs on its data',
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
  if (record.upgrade?.state === 'rolling-back')
    throw new Refusal(`The rollback of Helm release ${release} is not finished.`, ['To finish it:', goBack]);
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
      ...wayBack(`To go back to revision ${upgraded.from}, with the data:`),
    ];
  };
  return (await run.propose(plan)) ?? run.run(plan, upgraded, 'completed', work);
}
