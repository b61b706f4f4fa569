import { SYSTEM_USERS } from './credentials.ts';

/** One line for each write by anyone but Kubernetes and the simulation. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: [...SYSTEM_USERS, 'system:apiserver'] },
    // Whether a deletion is a dry run shows only in its body.
    { level: 'Request', verbs: ['delete', 'deletecollection'] },
    { level: 'Metadata', verbs: ['create', 'update', 'patch'] },
  ],
};
