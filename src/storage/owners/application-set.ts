// An ApplicationSet restores the spec and the annotations of the Applications that it generates. To pause one of
// them, the set must first be given a rule that exempts it.
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { KubeObject, LabelSelector } from '../../kube/objects/types.ts';
import { isRecord, listAt, parseJson, sameJson, setAt, textAt, valueAt } from '../../lib/json.ts';

const RULES = ['spec', 'ignoreApplicationDifferences'];
/** JSON: for each Application that we have exempted, the journals of the operations that need it. */
const RECORD = ['metadata', 'annotations', `${OUR_PREFIX}exempted`];
/**
 * The ApplicationSet controller removes this annotation once it has reconciled the set, which shows that it has read
 * our change.
 */
export const REFRESH = 'argocd.argoproj.io/application-set-refresh';

export interface Exemption {
  application: string;
  /** Where its rule is, or will be, in the set's list. Absent if the set has no list. */
  index?: number;
}

function ruleFor(application: string): unknown {
  return { name: application, jsonPointers: ['/spec/syncPolicy', '/metadata/annotations'] };
}

function indexOfRule(set: KubeObject, application: string): number {
  return listAt(set, RULES).findIndex((rule) => sameJson(rule, ruleFor(application)));
}

export function isExempt(set: KubeObject, application: string): boolean {
  return indexOfRule(set, application) >= 0;
}

export function exemptionOf(set: KubeObject, application: string): Exemption {
  const index = isExempt(set, application) ? indexOfRule(set, application) : listAt(set, RULES).length;
  return valueAt(set, RULES) ? { application, index } : { application };
}

/**
 * The journals that need each exemption, by Application. An entry is ignored if someone has removed its rule by hand.
 */
function recordOf(set: KubeObject): Map<string, unknown[]> {
  const record = parseJson(textAt(set, RECORD));
  const applications = Object.keys(isRecord(record) ? record : {}).filter((name) => isExempt(set, name));
  return new Map(applications.map((name) => [name, listAt(record, [name])]));
}

function setHolders(set: KubeObject, application: string, journals: unknown[]): void {
  const entries = [...recordOf(set).set(application, journals)].filter(([, holders]) => holders.length > 0);
  setAt(set, RECORD, entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined);
}

export function holdsExemption(set: KubeObject, application: string, journal: string): boolean {
  return recordOf(set).get(application)?.includes(journal) ?? false;
}

/** A rule that a user has added is theirs to remove. */
export function isExemptByUser(set: KubeObject, application: string): boolean {
  return isExempt(set, application) && !recordOf(set).has(application);
}

/**
 * Whether the list has rules that no operation added. If so, the list may be managed by the ApplicationSet's own
 * source.
 */
export function hasOwnRules(set: KubeObject): boolean {
  return listAt(set, RULES).length > recordOf(set).size;
}

export function holdExemption(set: KubeObject, application: string, journal: string): void {
  if (isExemptByUser(set, application)) return;
  const holders = recordOf(set).get(application) ?? [];
  if (!isExempt(set, application)) {
    setAt(set, RULES, [...listAt(set, RULES), ruleFor(application)]);
    setAt(set, ['metadata', 'annotations', REFRESH], 'true');
  }
  setHolders(set, application, [...new Set([...holders, journal])]);
}

export function releaseExemption(set: KubeObject, application: string, journal: string): void {
  const holders = recordOf(set).get(application);
  const others = holders?.filter((other) => other !== journal) ?? [];
  if (holders && others.length === 0) removeRule(set, application);
  setHolders(set, application, others);
}

export function removeRule(set: KubeObject, application: string): void {
  const rest = listAt(set, RULES).filter((rule) => !sameJson(rule, ruleFor(application)));
  setAt(set, RULES, rest.length > 0 ? rest : undefined);
}

/** JSON patches, since a merge patch would replace the whole list. */
export function exemptionPatches({ application, index }: Exemption): Record<'add' | 'remove', object[]> {
  const list = `/${RULES.join('/')}`;
  const rule = ruleFor(application);
  const path = `${list}/${index ?? 0}`;
  return {
    add: [
      index === undefined
        ? { op: 'add', path: list, value: [rule] }
        : { op: 'add', path: `${list}/-`, value: rule },
    ],
    remove: [
      { op: 'test', path, value: rule },
      { op: 'remove', path },
    ],
  };
}

/**
 * Whether the ApplicationSet's RollingSync strategy syncs the Application, which it does even with automated sync off.
 * If the set cannot be read, this looks at who started the Application's last sync.
 */
export function isRollingSynced(application: KubeObject, set: KubeObject | undefined): boolean {
  const startedBy = ['status', 'operationState', 'operation', 'initiatedBy', 'username'];
  if (!set) return textAt(application, startedBy) === 'applicationset-controller';
  return (
    textAt(set, ['spec', 'strategy', 'type']) === 'RollingSync' &&
    listAt(set, ['spec', 'strategy', 'rollingSync', 'steps']).some((step) =>
      selects(step as LabelSelector, application.metadata.labels),
    )
  );
}
