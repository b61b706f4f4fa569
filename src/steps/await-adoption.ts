import * as z from 'zod/mini';
import { statefulSetTarget } from '../storage/fields.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { isAllReady } from '../kube/objects/workloads.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { awaitObserved } from './shared/observed.ts';
import { defineStep, watching } from './step.ts';

const awaitAdoptionSchema = z.strictObject({
  action: z.literal('await-adoption'),
  statefulSet: statefulSetTarget,
  /** False if the StatefulSet's pods were not all Ready before the operation. */
  awaitReady: z.boolean(),
});

/** A StatefulSet that was created again counts a pod only once it has adopted it. */
export const awaitAdoption = defineStep(awaitAdoptionSchema, {
  describe: ({ statefulSet, awaitReady }) =>
    `Wait until ${kindName(statefulSet)} has adopted its pods${awaitReady ? ', and they are Ready' : ''}`,
  kubectl: ({ statefulSet }) => [shell`kubectl rollout status ${kubectlArgs(statefulSet)}`],
  writes: () => [],
  reads: (_, namespace) => watching(['StatefulSet'], namespace),

  async run({ statefulSet, awaitReady }, context) {
    const created = await context.cluster.get(statefulSet);
    if (!created) throw new Failure(`Someone has deleted ${kindName(statefulSet)}.`);
    await awaitObserved(created, context);
    if (!awaitReady) return;
    const list = context.cluster.informer('StatefulSet', statefulSet.namespace);
    const waiting = {
      what: `not all pods of ${kindName(statefulSet)} are Ready`,
      next: [shell`kubectl describe ${kubectlArgs(statefulSet)}`],
    };
    const outstanding = (): typeof waiting | undefined => {
      const live = list.find(statefulSet.name);
      return live && isAllReady(live) ? undefined : waiting;
    };
    await context.until({ informers: [list], outstanding });
  },
});
