import * as z from 'zod/mini';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { shell } from '../lib/shell.ts';
import { anyTarget, statefulSetTarget } from '../storage/fields.ts';
import { settingsInWords, settingsToChange } from '../storage/owners/operators.ts';
import { pauseRecordOf, isPaused } from '../storage/owners/pause.ts';
import { defineStep, watching } from './step.ts';

const awaitOwnerSchema = z.strictObject({
  action: z.literal('await-owner'),
  /** The resource of the StatefulSet's operator. */
  object: anyTarget,
  statefulSet: statefulSetTarget,
});

/** Keeps an operator paused until its resource has the change, which Flux applies only once it is unpaused itself. */
export const awaitOwner = defineStep(awaitOwnerSchema, {
  describe: ({ object, statefulSet }) =>
    `Wait until ${kindName(object)} asks for the claim templates that ${kindName(statefulSet)} has`,
  kubectl: ({ object }) => [shell`kubectl get ${kubectlArgs(object)} -o yaml`],
  writes: () => [],
  reads: ({ object }, namespace) => watching([object.kind, 'StatefulSet'], namespace),
  async run({ object, statefulSet }, context) {
    const resources = context.cluster.informer(object.kind, context.namespace);
    const statefulSets = context.cluster.informer('StatefulSet', context.namespace);
    let wasUnpaused = false;
    await context.until({
      informers: [resources, statefulSets],
      outstanding: () => {
        const resource = resources.find(object.name);
        const live = statefulSets.find(statefulSet.name);
        if (resource && !isPaused(resource) && (!live || live.metadata.deletionTimestamp)) {
          wasUnpaused = true;
          return `the operator has not yet created ${kindName(statefulSet)} again`;
        }
        const settings = resource && live ? settingsToChange(resource, live) : [];
        if (!resource || settings.length === 0) return undefined;
        const holders = pauseRecordOf(resource)?.by ?? [];
        // Another operation keeps the source paused too, and waits in its turn.
        if (holders.some((journal) => journal !== context.stamp.journal)) return undefined;
        const next = [`In its source, ${settingsInWords(settings)}. Then resume.`];
        return { what: `${kindName(object)} still asks for other claim templates`, next };
      },
    });
    if (wasUnpaused)
      context.notice(
        `${kindName(object)} was unpaused before it had the change, so its operator has restarted ${kindName(statefulSet)} with other claim templates. Its claims are as they were.`,
      );
  },
});
