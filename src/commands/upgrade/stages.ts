// The parts of a plan that an upgrade and its rollback share.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { isAmong } from '../diff/findings.ts';
import { isAtRisk, type Forecast, type ClaimForecast } from '../diff/forecast.ts';
import { retainOperation } from '../retain/operation.ts';
import { type Ref, refOf, kindName } from '../../kube/objects/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import { type Finding, errorsAmong } from '../../lib/findings.ts';
import { groupBy } from '../../lib/lists.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { prepareMany } from '../../workflow/batch.ts';
import { byWorkload } from './proof.ts';
import type { Upgrade } from './record.ts';

/** Once a migration has begun, a rejected update would leave the release halfway, so it is an error here. */
export function strictly(findings: Finding[]): Finding[] {
  return findings.map((one) => (one.id === 'upgrade-rejected' ? { ...one, severity: 'error' } : one));
}

/** The claims that Helm would delete. A migration protects its own, but not those of replicas that came after it. */
export function claimsAtRiskIn(forecasts: Forecast[], migrated: Ref[]): Ref[] {
  const isMigrated = ({ deletedBy, successions }: ClaimForecast): boolean =>
    deletedBy !== 'scaling' && successions.some(({ old }) => isAmong(old, migrated));
  return forecasts
    .flatMap(({ claims }) => claims)
    .filter((one) => one.deletedBy && isAtRisk(one) && !isMigrated(one))
    .map(({ claim }) => refOf(claim));
}

export async function prepareProtection(
  session: Session,
  claims: Ref[],
  options: WriteOptions,
): Promise<PreparedOperation[]> {
  const members = [...groupBy(claims, ({ namespace = '' }) => [namespace])].map(([namespace, targets]) => ({
    namespace,
    request: { command: 'retain' as const, targets, goal: 'Retain' as const },
  }));
  return (await prepareMany(session, retainOperation, members, options, {}, false)).map(withinRelease);
}

export function failOnErrors({ terminal }: Session, findings: Finding[], message: string): void {
  const errors = errorsAmong(findings);
  terminal.err.print(findingsView(terminal.err, errors));
  if (errors.length > 0) throw new Failure(message);
}

/** These findings say what to do about Helm, which is run next. */
const ABOUT_HELM = [
  'source-owned',
  'helm-rollback',
  'source-changed',
  'stays-retained',
  'retain-limits',
  'config-unnamed',
  'service-ports',
];

export function withinRelease(operation: PreparedOperation): PreparedOperation {
  const findings = operation.findings.filter(({ id }) => !ABOUT_HELM.includes(id));
  const { again } = operation;
  return { ...operation, findings, again: again && (async () => withinRelease(await again())) };
}

export function howToUnprotect({ disks }: Upgrade, side: 'before' | 'after'): Advice[] {
  const workloads = byWorkload(disks, side).map(([workload]) => workload);
  const commands = [...groupBy(workloads, ({ namespace = '' }) => [namespace])].map(
    ([namespace, own]) => shell`kubectl storage retain --undo ${own.map(kindName)} -n ${namespace}`,
  );
  return commands.length > 0
    ? ['The disks now outlive their claims. To restore their old policy:', ...commands]
    : [];
}

/** A protection that was cut off holds the volumes. It is finished first, and the operation is then planned again. */
export function afterProtection(
  protection: PreparedOperation[],
  operation: PreparedOperation,
): PreparedOperation {
  if (!operation.again || protection.every(({ runPlan }) => runPlan.fresh)) return operation;
  return {
    ...operation,
    findings: operation.findings.filter(({ id }) => !['operation-unfinished', 'stays-open'].includes(id)),
  };
}
