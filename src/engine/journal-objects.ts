import { error, type Finding } from '../model/findings.ts';
import { spell, type Ref } from '../model/kinds.ts';
import { withLabels, type Marks } from '../model/marks.ts';
import type { ConfigMap, ObjectsByKind } from '../model/objects.ts';
import { JOURNAL_LABEL, SUBJECT } from '../model/operation.ts';
import type { Plan, PublicPlan } from '../model/plan.ts';
import { FORMAT_VERSION } from './record.ts';

type Data = Record<string, string>;

/** What the API server allows a ConfigMap or a Secret to hold. */
const MAX_BYTES = 1024 * 1024;
/** Room for the progress: its runs, and for each volume its pods, its evidence and its protection. */
const PROGRESS_BYTES = 96 * 1024;
const PROGRESS_BYTES_PER_VOLUME = 1024;
/** For the seal's key, and for manifests that grow when they are saved again. */
const SECRET_SPARE_BYTES = 32 * 1024;

export function journalConfigMap(
  { name, namespace }: Ref,
  plan: PublicPlan,
  data: Data,
  labels: Marks['labels'],
): ConfigMap {
  const marks = {
    labels: { [JOURNAL_LABEL]: plan.request.command },
    annotations: { [SUBJECT]: spell(plan.subject) },
  };
  const metadata = { name, namespace, ...marks };
  return withLabels(
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { version: String(FORMAT_VERSION), ...data } },
    labels,
  );
}

export function journalSecret(
  name: string,
  owner: Ref & { uid: string },
  stringData: Data,
  labels: Marks['labels'],
): ObjectsByKind['Secret'] {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: owner.name, uid: owner.uid }];
  const metadata = { name, namespace: owner.namespace, ownerReferences };
  return withLabels(
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata,
      type: 'kubectl-storage.io/journal',
      immutable: true,
      stringData,
    },
    labels,
  );
}

/** A journal that filled up in the downtime could record neither the way on nor the way back. */
export function journalFits({ objects, ...plan }: Plan): Finding[] {
  const protectedVolumes = plan.steps.flatMap((step) =>
    step.action === 'protect-claims' ? Object.keys(step.volumes) : [],
  );
  const volumes = (plan.request.command === 'retain' ? 0 : plan.mounts.length) + protectedVolumes.length;
  const bytesOf = (value: object): number => Buffer.byteLength(JSON.stringify(value));
  const parts = [
    {
      what: 'its plan and progress',
      bytes: bytesOf(plan) + PROGRESS_BYTES + volumes * PROGRESS_BYTES_PER_VOLUME,
      fix: 'Name one claim at a time, as pvc/NAME.',
    },
    {
      what: 'the manifests that it saves',
      bytes: bytesOf(objects) + SECRET_SPARE_BYTES,
      fix: 'Move large values out of the workload into a ConfigMap, or name one claim at a time, as pvc/NAME.',
    },
  ];
  return parts
    .filter(({ bytes }) => bytes > MAX_BYTES)
    .map(({ what, bytes, fix }) => {
      const message = `Its journal needs ${Math.ceil(bytes / 1024)} KiB for ${what}, and the limit is ${MAX_BYTES / 1024} KiB.`;
      return error('journal-too-large', spell(plan.subject), message, fix);
    });
}
