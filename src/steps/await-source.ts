import * as z from 'zod/mini';
import { anyTarget, workloadTarget } from '../storage/fields.ts';
import { splitJournal } from '../storage/stamp.ts';
import { kindName, kubectlArgs, type Ref } from '../kube/objects/kinds.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { pauseRecordOf } from '../storage/owners/pause.ts';
import { inventoryEntry, inventoryOf } from '../storage/owners/sources.ts';
import { textAt } from '../lib/json.ts';
import { defineStep, watching } from './step.ts';

const awaitSourceSchema = z.strictObject({
  action: z.literal('await-source'),
  /** The Flux Kustomization or HelmRelease. */
  reconciler: anyTarget,
  parked: workloadTarget,
  /**
   * Set if the reconciler had not applied its newest commit at planning: the revision that it had applied. Its
   * inventory is trusted only once that revision changes.
   */
  appliedRevision: z.optional(z.string()),
});

function stillPaused(reconciler: Ref, journals: string[]): Failure {
  const commands = journals.map((journal) => {
    const { namespace, name } = splitJournal(journal);
    return shell`kubectl storage finish ${name} -n ${namespace}`;
  });
  return new Failure(
    `Another operation keeps ${kindName(reconciler)} paused, so it has not read the commit.`,
    ['Finish that operation, and then resume this one:', ...commands],
  );
}

/** A suspended Flux does not read its source, so the change can be seen only after it has synced again. */
export const awaitSource = defineStep(awaitSourceSchema, {
  describe: ({ reconciler, parked }) =>
    `Wait until ${kindName(reconciler)} no longer has ${kindName(parked)}`,
  kubectl: ({ parked }) => [shell`kubectl wait --for=delete ${kubectlArgs(parked)}`],
  writes: () => [],
  reads: ({ reconciler, parked }) => [
    ...watching([reconciler.kind], reconciler.namespace),
    ...watching([parked.kind], parked.namespace),
  ],
  async run({ reconciler, parked, appliedRevision }, context) {
    const reconcilers = context.cluster.informer(reconciler.kind, reconciler.namespace);
    const workloads = context.cluster.informer(parked.kind, parked.namespace);
    await context.until({
      informers: [reconcilers, workloads],
      outstanding: () => {
        const live = reconcilers.find(reconciler.name);
        if (!live || !workloads.find(parked.name)) return undefined;
        const isOutdated =
          appliedRevision !== undefined &&
          textAt(live, ['status', 'lastAppliedRevision']) === appliedRevision;
        // A HelmRelease of an older Flux has no inventory, but its upgrade deletes the Deployment.
        if (!isOutdated && inventoryOf(live).length > 0 && !inventoryEntry(live, parked)) return undefined;
        const others = pauseRecordOf(live)?.by.filter((journal) => journal !== context.stamp.journal) ?? [];
        if (others.length > 0) throw stillPaused(reconciler, others);
        if (isOutdated) return `${kindName(reconciler)} has not applied its newest commit`;
        const next = [
          `Commit the manifest that replaces ${kindName(parked)}, and then resume. It stays parked until then.`,
        ];
        return { what: `${kindName(reconciler)} still has ${kindName(parked)}`, next };
      },
    });
  },
});
