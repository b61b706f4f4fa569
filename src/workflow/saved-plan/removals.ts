import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { SUBJECT } from '../../engine/plan/advice.ts';
import { differenceOf } from './difference.ts';
import { planChanged } from './hold.ts';
import { savePlan } from './save.ts';

/**
 * Supports `--out` and `apply` for the removal of journals, which has no plan of its own. With `--out`, saves the
 * removals. Under `apply`, refuses if they differ from the saved ones; a journal that is already gone is not a
 * difference. `before` lists the steps that precede each removal.
 */
export async function reviewRemovals(
  session: Session,
  journals: ConfigMap[],
  { out }: Pick<WriteOptions, 'out'>,
  before: string[] = [],
): Promise<void> {
  const { applying, terminal } = session;
  const operations = journals.map((journal) => {
    const { namespace = '', uid, annotations } = journal.metadata;
    const title = `Remove the record of ${annotations?.[SUBJECT]}: ${summarizeOperation(journal).status}`;
    return {
      namespace,
      subject: kindName(journal),
      title,
      steps: [...before, `Delete ${kindName(journal)} (${uid})`],
    };
  });
  const saved = new Map(applying?.plan.operations.map((one) => [`${one.namespace} ${one.subject}`, one]));
  const differences = operations
    .map((operation) => ({
      operation,
      lines: differenceOf(saved.get(`${operation.namespace} ${operation.subject}`), operation),
    }))
    .filter(({ lines }) => lines.length > 0);
  if (applying && differences.length > 0) throw planChanged(differences);
  if (out)
    terminal.err.print(terminal.err.advice(await savePlan(session, out, () => Promise.resolve(operations))));
}
