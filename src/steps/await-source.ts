import * as z from 'zod/mini';
import { listAt, textAt } from '../model/json.ts';
import { address, spell } from '../model/kinds.ts';
import { shell } from '../model/shell.ts';
import { anyTarget, workloadTarget } from './fields.ts';
import { watching, type StepDefinition } from './step.ts';

export const awaitSourceSchema = z.object({
  action: z.literal('await-source'),
  /** The Flux Kustomization or HelmRelease. */
  reconciler: anyTarget,
  parked: workloadTarget,
});
type AwaitSource = z.infer<typeof awaitSourceSchema>;

/** Flux does not read its source while it is suspended, so only a sync can show that the source has changed. */
export const awaitSource: StepDefinition<AwaitSource> = {
  describe: ({ reconciler, parked }) => `Wait until ${spell(reconciler)} no longer has ${spell(parked)}`,
  kubectl: ({ parked }) => [shell`kubectl wait --for=delete ${address(parked)}`],
  writes: () => [],
  reads: ({ reconciler, parked }) => [
    ...watching([reconciler.kind], reconciler.namespace),
    ...watching([parked.kind], parked.namespace),
  ],
  async run({ reconciler, parked }, context) {
    const reconcilers = context.cluster.live(reconciler.kind, reconciler.namespace);
    const workloads = context.cluster.live(parked.kind, parked.namespace);
    const id = `${parked.namespace}_${parked.name}_apps_${parked.kind}`;
    await context.until({
      lists: [reconcilers, workloads],
      outstanding: () => {
        const live = reconcilers.find(reconciler.name);
        const inventory = listAt(live, ['status', 'inventory', 'entries']).map((entry) =>
          textAt(entry, ['id']),
        );
        if (!live || !workloads.find(parked.name) || (inventory.length > 0 && !inventory.includes(id)))
          return undefined;
        const next = [
          `Commit the StatefulSet in place of ${spell(parked)}, which stays parked meanwhile. Then resume.`,
        ];
        return { what: `${spell(reconciler)} still has ${spell(parked)}`, next };
      },
    });
  },
};
