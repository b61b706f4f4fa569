import * as z from 'zod/mini';
import { kindName } from '../../kube/objects/kinds.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { defineStep } from '../step.ts';
import { workloadTarget, name } from '../../storage/fields.ts';

const confirmClaimsSchema = z.strictObject({
  action: z.literal('confirm-claims'),
  workload: workloadTarget,
  claims: z.array(name),
});

/** A StatefulSet that is scaled up after planning gets a claim that the plan does not have. */
export const confirmClaims = defineStep(confirmClaimsSchema, {
  describe: ({ workload }) => `Check that ${kindName(workload)} has got no further claim`,
  kubectl: (_, namespace) => [shell`kubectl get pvc -n ${namespace}`],
  writes: () => [],
  reads: (_, namespace) => [{ verb: 'list', kind: 'PersistentVolumeClaim', namespace }],
  async run({ workload, claims }, { cluster, namespace }) {
    const [live, present] = await Promise.all([
      cluster.get(workload),
      cluster.list('PersistentVolumeClaim', { namespace }),
    ]);
    const added = present.find(
      ({ metadata }) => live && usesClaim(live, metadata.name) && !claims.includes(metadata.name),
    );
    if (added)
      throw new RollbackRequired(
        `${kindName(workload)} has got ${kindName(added)} since the plan was made, and the copy would lack it.`,
        ['Copy again, which takes that claim along.'],
      );
  },
});
