import { setTimeout as sleep } from 'node:timers/promises';
import { gaveUp } from '../../kube/client/until.ts';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { shell } from '../../lib/shell.ts';
import { awaitsFlux, reconciliationOf, REQUESTED_AT } from '../../storage/owners/flux.ts';
import type { StepContext } from '../step.ts';
import { backoffDelays } from './backoff.ts';

/** Flux marks a reconciliation before it applies anything. If it is silent for this long, it has begun none. */
const SILENCE_MS = 30_000;

/** Waits until Flux has read the pause. The object is polled, so that no right to watch it is needed. */
export async function awaitFlux(paused: KubeObject, context: StepContext): Promise<void> {
  const object = refOf(paused);
  const began = Date.now();
  let live: KubeObject | undefined = paused;
  let reported;
  for (const waitMs of backoffDelays(Infinity)) {
    if (!live || !awaitsFlux(live)) return;
    const doing = reconciliationOf(live);
    const waitedMs = Date.now() - began;
    const what = doing
      ? `Flux is still reconciling ${kindName(object)}: ${doing}`
      : `Flux has not confirmed the pause of ${kindName(object)}`;
    if (!doing && waitedMs > SILENCE_MS) return context.notice(`${what}.`);
    if (doing && waitedMs > context.timeoutMs)
      throw gaveUp(context.timeoutMs, {
        what,
        next: [
          'Let that end, and resume. Only if its controller is not running, skip this wait with:',
          shell`kubectl annotate ${kubectlArgs(object)} ${`${REQUESTED_AT}-`}`,
        ],
      });
    if (what !== reported) context.report((reported = what));
    await sleep(waitMs);
    live = await context.cluster.get(object);
  }
}
