import type { Claim, Deployment, KubeObject, Service, StatefulSet } from '../../kube/objects/types.ts';
import type { Finding } from '../../lib/findings.ts';

export interface ConversionOptions {
  claims?: 'rename' | 'keep';
  keepClaims?: string[];
  name?: string;
  /** Template names, by the name of the pod's volume. */
  templates?: Record<string, string>;
  service?: string;
  podManagementPolicy?: 'OrderedReady' | 'Parallel';
  otherReplicas?: 'empty' | 'clone';
}

export interface ConversionInput {
  deployment: Deployment;
  /** The claims and Services of its namespace. */
  existingClaims: Claim[];
  services: Service[];
  /** The autoscalers that target this Deployment. */
  autoscalers: KubeObject[];
}

export interface ClaimMapping {
  claim: Claim;
  /** Absent for a claim that the StatefulSet mounts by name. */
  template?: string;
  newName: string;
}

/** The claims that become claim templates, and so are renamed. */
export function renamedClaims(claims: ClaimMapping[]): Required<ClaimMapping>[] {
  return claims.filter((mapping): mapping is Required<ClaimMapping> => mapping.template !== undefined);
}

/** The renamed claims that are deleted. A claim that already has the name that its template gives it is kept. */
export function replacedClaims(claims: ClaimMapping[]): Required<ClaimMapping>[] {
  return renamedClaims(claims).filter(({ claim, newName }) => claim.metadata.name !== newName);
}

export interface Conversion {
  statefulSet: StatefulSet;
  /** The StatefulSet's Service, if there is none yet. */
  service?: Service;
  claims: ClaimMapping[];
  findings: Finding[];
}
