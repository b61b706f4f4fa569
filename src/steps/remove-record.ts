import * as z from 'zod/mini';
import { anyTarget, name } from '../storage/fields.ts';
import { kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { shell } from '../lib/shell.ts';
import { defineStep, WRITES_AT_ONCE, writing } from './step.ts';

const removeRecordSchema = z.strictObject({
  action: z.literal('remove-record'),
  journal: anyTarget,
  /**
   * The journal's resourceVersion at planning. If it has changed, someone may have begun a rollback, so the journal is
   * kept.
   */
  version: z.string(),
  /**
   * The volumes that the operation retired. The journal is kept while any of them exists, because a rollback needs it.
   */
  volumes: z.array(name),
});

export const removeRecord = defineStep(removeRecordSchema, {
  describe: ({ journal }) => `Remove the record ${journal.name}`,
  kubectl: ({ journal }) => [shell`kubectl delete ${kubectlArgs(journal)}`],
  writes: ({ journal }) => [writing('delete', journal)],
  reads: () => [],
  isDone: async ({ journal }, { cluster }) => (await cluster.get(journal))?.metadata.uid !== journal.uid,
  atOnce: WRITES_AT_ONCE,
  async run({ journal, version, volumes }, context) {
    const left = await Promise.all(
      volumes.map((volume) => context.cluster.get(ref('PersistentVolume', volume))),
    );
    if (left.some(Boolean)) return;
    await context.removeJournal({ ...journal, kind: 'ConfigMap' }, version);
  },
});
