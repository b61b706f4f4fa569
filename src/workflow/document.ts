import type { WriteOptions } from '../cli/flags.ts';
import { hideValues } from '../kube/objects/hiding.ts';
import { withLabels } from '../kube/objects/metadata.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { hasErrors } from '../lib/findings.ts';
import { manifestsCreated } from '../engine/plan/objects.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import type { Report } from './report.ts';

const STATUS_PRIORITY: Report['status'][] = [
  'interrupted',
  'failed',
  'refused',
  'rolled-back',
  'abandoned',
  'postponed',
  'not-started',
  'planned',
  'parked',
  'completed',
];

/**
 * Hides secret values. The added `valuesHidden` field makes the API server reject the object, so that nobody applies it
 * with "(hidden)" as a value.
 */
function withValuesHidden(object: KubeObject): object {
  const { shown, hidden } = hideValues(object);
  return hidden.length > 0 ? { ...(shown as object), valuesHidden: true } : object;
}

/** The document for `-o json`. It has the same shape for one operation and for many. */
export function documentOf(
  context: string,
  prepared: PreparedOperation[],
  reports: Report[],
  { dryRun, showSecrets }: Pick<WriteOptions, 'dryRun' | 'showSecrets'>,
): object {
  const toCreate = ({ runPlan, objects, labels }: PreparedOperation): object[] =>
    manifestsCreated(runPlan.pending, objects)
      .map((object) => withLabels(object, labels))
      .map((object) => (showSecrets ? object : withValuesHidden(object)));
  const operations = reports.map((report) => ({
    title: report.title,
    subject: report.subject,
    namespace: report.namespace,
    journal: report.journal,
    status: report.status,
    ...report.overview,
    outcome: report.outcome,
    downtimeMs: report.downtimeMs,
    verified: report.verified,
    estimates: report.estimates,
    error: report.error,
    state: report.state,
    next: report.next,
  }));
  return {
    context,
    status:
      STATUS_PRIORITY.find((status) => reports.some((report) => report.status === status)) ?? 'unchanged',
    findings: reports.flatMap(({ findings }) => findings),
    steps: reports.flatMap(({ subject, steps }) =>
      steps.map(({ action, description, downtime, kubectl, writes }, index) => ({
        subject,
        number: index + 1,
        action,
        description,
        downtime,
        kubectl,
        writes,
      })),
    ),
    volumes: reports.flatMap(({ volumes }) => volumes),
    objects: dryRun ? prepared.filter(({ findings }) => !hasErrors(findings)).flatMap(toCreate) : undefined,
    error: reports.find(({ error }) => error)?.error,
    operations,
  };
}
