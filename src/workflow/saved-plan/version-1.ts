import { createHash, scryptSync } from 'node:crypto';
import { HIDDEN } from '../../kube/objects/hiding.ts';
import type { SavedOperation } from '../../engine/plan/saved.ts';
import { canonical, isRecord } from '../../lib/json.ts';
import { hideInRecord } from './hiding.ts';

// A plan of version 1 hides only the values of Secrets and of `env`. To be compared with it, a new plan is put in that form.

function hideSecretsAndEnv(value: unknown, hide: (secret: unknown) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => hideSecretsAndEnv(item, hide));
  if (!isRecord(value)) return value;
  const field = (key: string, inner: unknown): unknown => {
    if (value.kind === 'Secret' && /^(data|stringData)$/.test(key) && isRecord(inner))
      return Object.fromEntries(Object.entries(inner).map(([name, secret]) => [name, hide(secret)]));
    if (key === 'env' && Array.isArray(inner))
      return inner.map((one: unknown) =>
        isRecord(one) && one.value ? { ...one, value: hide(one.value) } : one,
      );
    return hideSecretsAndEnv(inner, hide);
  };
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, field(key, inner)]));
}

/** `salt` is the plan's id. */
export function asVersion1(whole: SavedOperation, salt: string): SavedOperation {
  const secrets: unknown[] = [];
  const hide = (secret: unknown): string => {
    secrets.push(secret);
    return HIDDEN;
  };
  const objects = whole.objects?.map((item) => hideSecretsAndEnv(item, hide));
  const edits = whole.edits?.map((item) => hideSecretsAndEnv(item, hide));
  const hidden = secrets.length > 0 ? scryptSync(canonical(secrets), salt, 16).toString('hex') : undefined;
  return { ...whole, objects, edits, hidden };
}

/**
 * Hides the values that version 1 left visible. Both the saved and the new plan pass through this, so that their
 * difference is safe to print. The hash is never stored.
 */
export function hideRestOfVersion1(record: SavedOperation): SavedOperation {
  const { shown, hidden } = hideInRecord(record);
  if (hidden.length === 0) return shown;
  return {
    ...shown,
    hidden: createHash('sha256')
      .update(canonical([record.hidden, hidden]))
      .digest('hex'),
  };
}
