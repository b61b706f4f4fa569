import { filterMarks, LAST_APPLIED, withLabels } from '../kube/objects/metadata.ts';
import type { KubeObject, ObjectsByKind } from '../kube/objects/types.ts';
import { hasErrors } from '../messages/findings.ts';
import { manifestsCreated } from '../plan/objects.ts';
import type { PreparedOperation } from './prepared-operation.ts';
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

function withoutSecretValues(object: KubeObject): KubeObject {
  if (object.kind !== 'Secret') return object;
  const { data, stringData, metadata } = object as ObjectsByKind['Secret'];
  const hidden = (values?: object): object | undefined =>
    values && Object.fromEntries(Object.keys(values).map((key) => [key, '(hidden)']));
  const annotations = filterMarks(metadata, (key) => key !== LAST_APPLIED).annotations;
  const secret = {
    metadata: { ...metadata, annotations },
    data: hidden(data),
    stringData: hidden(stringData),
  };
  return { ...object, ...secret };
}

/** The document for `-o json`. It has the same shape for one operation and for many. */
export function documentOf(
  context: string,
  prepared: PreparedOperation[],
  reports: Report[],
  withObjects: boolean,
): object {
  const toCreate = ({ runPlan, objects, labels }: PreparedOperation): KubeObject[] =>
    manifestsCreated(runPlan.pending, objects).map((object) =>
      withLabels(withoutSecretValues(object), labels),
    );
  const operations = reports.map((report) => {
    const {
      title,
      subject,
      namespace,
      journal,
      status,
      overview,
      outcome,
      downtimeMs,
      verified,
      error,
      state,
      next,
    } = report;
    return {
      title,
      subject,
      namespace,
      journal,
      status,
      ...overview,
      outcome,
      downtimeMs,
      verified,
      error,
      state,
      next,
    };
  });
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
    objects: withObjects
      ? prepared.filter(({ findings }) => !hasErrors(findings)).flatMap(toCreate)
      : undefined,
    error: reports.find(({ error }) => error)?.error,
    operations,
  };
}
