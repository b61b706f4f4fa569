/** Set by `npm run test:full`: every case of a long matrix, and the facts about Kubernetes that run none of our code. */
export const FULL_SUITE = !!process.env.FULL_SUITE;

/** The first cases of a matrix, or all of them under `npm run test:full`. */
export function sample<T>(cases: T[], count = 1): T[] {
  return FULL_SUITE ? cases : cases.slice(0, count);
}
