import type { Plan } from '../../engine/plan/plan.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { traitsOf } from '../../storage/traits.ts';

/** What the API server allows a ConfigMap or a Secret to hold. */
const MAX_BYTES = 1024 * 1024;
/**
 * Room for the journal's progress: the list of runs and, for each volume, the pods seen on it, the evidence that it is
 * unmounted, and its protection.
 */
const PROGRESS_BYTES = 96 * 1024;
const PROGRESS_BYTES_PER_VOLUME = 1024;
/** Room for the key that seals the journal, and for manifests that grow when they are saved again. */
const SECRET_SPARE_BYTES = 32 * 1024;

/** If a journal filled up during the downtime, neither a resume nor a rollback could record its progress. */
export function journalFits({ objects, ...plan }: Plan): Finding[] {
  const protectedVolumes = plan.steps.flatMap((step) =>
    step.action === 'protect-claims' ? Object.keys(step.volumes) : [],
  );
  const volumes =
    (traitsOf(plan.request).onlySetsPolicies ? 0 : plan.mounts.length) + protectedVolumes.length;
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
      return error('journal-too-large', kindName(plan.subject), message, fix);
    });
}
