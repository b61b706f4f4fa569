import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import type { Request } from '../engine/plan/request.ts';
import { groupBy } from '../lib/lists.ts';
import type { PlanInputs } from '../planning/planner.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import { batchTable } from './batch-view.ts';
import { confirmAndRun } from './operate.ts';
import type { OperationDefinition } from './operation.ts';
import { prepareOperations } from './prepare.ts';

/** A request, and the namespace that it is for. */
export interface Member<R extends Request> {
  namespace: string;
  request: R;
}

/**
 * Plans many requests, in any namespaces. With `plansAgain`, each is planned again just before it runs. Operations that an
 * earlier run left unfinished go first, because their applications may be down.
 */
export async function prepareMany<R extends Request>(
  session: Session,
  definition: OperationDefinition<R>,
  members: Member<NoInfer<R>>[],
  options: WriteOptions,
  inputs?: PlanInputs,
  plansAgain = members.length > 1,
): Promise<PreparedOperation[]> {
  const operations: PreparedOperation[] = [];
  for (const [namespace, own] of groupBy(members, (member) => [member.namespace])) {
    const prepare = (some: R[]) => prepareOperations(session, definition, namespace, some, options, inputs);
    const requests = own.map(({ request }) => request);
    for (const [index, operation] of (await prepare(requests)).entries()) {
      const again = async (): Promise<PreparedOperation> =>
        (await prepare(requests.slice(index, index + 1)))[0]!;
      operations.push(operation.runPlan.fresh && plansAgain ? { ...operation, again } : operation);
    }
  }
  return operations.sort((a, b) => Number(a.runPlan.fresh) - Number(b.runPlan.fresh));
}

/** Plans, confirms and runs many requests. With a `heading`, the plan is shown as a table. */
export async function operateOnMany<R extends Request>(
  session: Session,
  definition: OperationDefinition<R>,
  members: Member<NoInfer<R>>[],
  options: WriteOptions,
  { inputs, heading }: { inputs?: PlanInputs; heading?: string },
): Promise<number> {
  const operations = await prepareMany(session, definition, members, options, inputs);
  return confirmAndRun(session, operations, options, {
    overview: heading ? batchTable(session, heading) : undefined,
  });
}
