import { stampsOn } from '../../../storage/stamp.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import { ordinalClaimName, ordinalOf } from '../../../kube/objects/names.ts';
import { templateNamesOf } from '../../../kube/objects/statefulsets.ts';
import type { Claim, StatefulSet, Volume } from '../../../kube/objects/types.ts';
import { firstOrdinal } from '../../../kube/objects/volumes.ts';
import { type Finding, warning } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { MANAGED_BY } from '../../../storage/owners/marks.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Inventory, keyOf } from '../../../workflow/inventory/inventory.ts';

// If a chart is upgraded before its data is migrated, the new StatefulSet starts on empty claims and the old claims
// lie unused. This file recognises such old claims by their names and labels.

/** A claim template whose claims may have taken the place of older ones. */
interface Heir {
  statefulSet: StatefulSet;
  template: string;
  /** The claim of its first replica. */
  claim: Claim;
}

/** The template and StatefulSet names in an unused claim's name, `TEMPLATE-STATEFULSET-ORDINAL`. */
interface OldNames {
  template: string;
  statefulSet: string;
}

/** Whether one name is the other with words added before or after it, as `db` and `db-postgresql`. */
function areAlike(a: string, b: string): boolean {
  return `-${a}-`.includes(`-${b}-`) || `-${b}-`.includes(`-${a}-`);
}

/** A StatefulSet gives its claims the labels of its selector. */
function haveSameLabels({ metadata: a }: Claim, { metadata: b }: Claim): boolean {
  const common = Object.keys(a.labels ?? {}).filter(
    (key) => key !== MANAGED_BY && b.labels?.[key] !== undefined,
  );
  return common.length > 0 && common.every((key) => a.labels?.[key] === b.labels?.[key]);
}

/** If `old` looks like a claim from before the heir's StatefulSet or template was renamed, returns the old names. */
function namesBefore(old: Claim, { statefulSet, template, claim }: Heir): OldNames | undefined {
  const stem = /^(.+-.+)-\d+$/.exec(old.metadata.name)?.[1];
  const { name } = statefulSet.metadata;
  if (!stem || stem === `${template}-${name}`) return undefined;
  if (stem.endsWith(`-${name}`) && !stem.startsWith(`${template}-`)) {
    const oldTemplate = stem.slice(0, -name.length - 1);
    return templateNamesOf(statefulSet).includes(oldTemplate)
      ? undefined
      : { template: oldTemplate, statefulSet: name };
  }
  const oldTemplate =
    [template, ...templateNamesOf(statefulSet)].find((one) => stem.startsWith(`${one}-`)) ??
    stem.slice(0, stem.indexOf('-'));
  const oldName = stem.slice(oldTemplate.length + 1);
  const isOfOtherTemplate = oldTemplate !== template && templateNamesOf(statefulSet).includes(oldTemplate);
  const isRelated = haveSameLabels(old, claim) || (oldTemplate === template && areAlike(oldName, name));
  return isRelated && !isOfOtherTemplate ? { template: oldTemplate, statefulSet: oldName } : undefined;
}

export class LeftBehind {
  /** By namespace. */
  private readonly heirs: Map<string, Heir[]>;

  constructor(private readonly storage: Inventory) {
    const heirs = (storage.objects.StatefulSet ?? []).flatMap((statefulSet) =>
      templateNamesOf(statefulSet).flatMap((template) => {
        const { namespace, name } = statefulSet.metadata;
        const first = ordinalClaimName(template, name, firstOrdinal(statefulSet));
        const claim = storage.usages.get(keyOf({ namespace, name: first }))?.claim;
        return claim ? { statefulSet, template, claim } : [];
      }),
    );
    this.heirs = groupBy(heirs, ({ claim }) => [claim.metadata.namespace ?? '']);
  }

  /** The finding for an unused claim or a Released volume that may hold the data of a StatefulSet. */
  find(holder: Claim | Volume, namespace: string, name: string): Finding | undefined {
    const younger = (this.heirs.get(namespace) ?? []).filter(
      ({ claim }) => (claim.metadata.creationTimestamp ?? '') > (holder.metadata.creationTimestamp ?? ''),
    );
    const ofStatefulSet =
      holder.kind === 'PersistentVolumeClaim' ? this.ofStatefulSet(holder, younger) : undefined;
    return ofStatefulSet ?? ofDeployment(holder, name, younger);
  }

  private ofStatefulSet(old: Claim, heirs: Heir[]): Finding | undefined {
    // The claim of a scaled-down replica still has its StatefulSet.
    if (this.storage.usages.get(keyOf(old.metadata))?.workloads.length) return undefined;
    const [match, ...others] = heirs.flatMap((heir) => {
      // A claim that this plugin created already holds the right data.
      const names = stampsOn(heir.claim).some(({ made }) => made) ? undefined : namesBefore(old, heir);
      return names ? { heir, names } : [];
    });
    if (!match || others.length > 0) return undefined;
    const { heir, names } = match;
    const { name, namespace = '' } = heir.statefulSet.metadata;
    const flags = [
      ...(names.statefulSet === name ? [] : ['--name', name]),
      ...(names.template === heir.template ? [] : ['--template', `${names.template}=${heir.template}`]),
    ];
    const renamed = names.statefulSet === name ? `template ${names.template}` : `sts/${names.statefulSet}`;
    const message = `Nothing uses it, and ${kindName(heir.statefulSet)} runs on newer claims. It may hold that application's data from before ${renamed} was renamed.`;
    return warning('upgrade-came-first', kindName(old), message, [
      'If so, give each replica its old volume, keeping the new ones too:',
      shell`kubectl storage migrate ${`sts/${names.statefulSet}`} ${flags} --replace -n ${namespace}`,
    ]);
  }
}

/**
 * Looks for a StatefulSet that replaced a Deployment, by name: the Deployment's claim usually starts with the
 * StatefulSet's name, as `web-data` does for `sts/web`.
 */
function ofDeployment(holder: Claim | Volume, name: string, heirs: Heir[]): Finding | undefined {
  const [heir] = heirs
    .filter(({ statefulSet }) => `${name}-`.startsWith(`${statefulSet.metadata.name}-`))
    .sort((a, b) => b.statefulSet.metadata.name.length - a.statefulSet.metadata.name.length);
  if (!heir) return undefined;
  const { statefulSet, template, claim } = heir;
  const isItsOwn = ordinalOf(name, template, statefulSet.metadata.name) !== undefined;
  if (isItsOwn || templateNamesOf(statefulSet).length > 1 || stampsOn(statefulSet).length > 0)
    return undefined;
  const verb = holder.kind === 'PersistentVolume' ? 'rebind' : 'rename';
  const message = `Nothing uses it, and ${kindName(statefulSet)} runs on a newer claim. It may hold that application's old data.`;
  return warning('upgrade-came-first', kindName(holder), message, [
    "If so, put it in that claim's place, keeping both volumes:",
    shell`kubectl storage ${verb} ${kindName(holder)} ${claim.metadata.name} --replace -n ${claim.metadata.namespace ?? ''}`,
  ]);
}
