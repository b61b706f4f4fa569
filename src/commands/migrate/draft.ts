import type { ClaimMapping } from '../../planning/conversion/types.ts';
import type { Claim, Service, Workload } from '../../kube/objects/types.ts';
import type { Finding } from '../../lib/findings.ts';

/** The workload that takes another's place, and what becomes of each claim. */
export interface Draft {
  replacement: Workload;
  /** The Service of a StatefulSet, if there is none yet. */
  service?: Service;
  claims: ClaimMapping[];
  /** The claims of a StatefulSet for which the replacement has no place. They stay as they are. */
  leftBehind: Claim[];
  findings: Finding[];
}
