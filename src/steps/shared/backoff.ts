// For Kubernetes components that act on a cache and give no sign when it has caught up: try, wait, try again.
import { TimedOut } from '../../kube/client/until.ts';

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 2000;

/** How long to wait after each attempt, until `timeoutMs` has passed. */
export function* backoffDelays(timeoutMs: number): Generator<number> {
  const giveUpAt = Date.now() + timeoutMs;
  let waitMs = FIRST_WAIT_MS;
  do {
    yield waitMs;
    waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS);
  } while (Date.now() < giveUpAt);
}

export async function endsInTime(wait: Promise<void>): Promise<boolean> {
  try {
    await wait;
    return true;
  } catch (error) {
    if (error instanceof TimedOut) return false;
    throw error;
  }
}
