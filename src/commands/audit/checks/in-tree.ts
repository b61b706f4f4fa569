import { needsTranslation } from '../../modify/ways.ts';
import { specAsCsi } from '../../../kube/objects/in-tree.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import { classOfClaim } from '../../../kube/objects/volumes.ts';
import { info } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { shell } from '../../../lib/shell.ts';
import type { NamespacedFinding, Inventory } from '../../../workflow/inventory/inventory.ts';

/** How many claims a note names. */
const NAMED = 5;

/** One note for each namespace and class whose volumes `modify` could hand to their CSI driver. */
export function checkInTree(storage: Inventory): NamespacedFinding[] {
  const open = [...storage.usages.values()].filter(
    ({ volume, inOperation }) => volume && !inOperation && typeof specAsCsi(volume) !== 'string',
  );
  const groups = groupBy(open, ({ namespace, claim }) => [`${namespace} ${classOfClaim(claim) ?? ''}`]);
  return [...groups.values()].map((usages) => {
    const [{ namespace, claim, volume }] = usages;
    const names = usages.slice(0, NAMED).map((usage) => kindName(usage.claim));
    const more = usages.length > NAMED ? ` and ${usages.length - NAMED} more` : '';
    const subject =
      usages.length > 1 ? `${names.join(', ')}${more} have in-tree volumes` : 'It has an in-tree volume';
    const classes = [...storage.classes.values()].filter((one) => needsTranslation(one, volume!));
    const other =
      classes.length > 0
        ? ` Add --class for ${classes.map(({ metadata }) => metadata.name).join(' or ')}.`
        : '';
    const fix = [
      `No copy is needed, only one restart.${other}`,
      shell`kubectl storage modify --from-class ${classOfClaim(claim) ?? ''} --to-csi -n ${namespace}`,
    ];
    const object = usages.length > 1 ? `namespace/${namespace}` : kindName(claim);
    return {
      ...info('in-tree-volume', object, `${subject}, to which no attributes class can be applied.`, fix),
      namespace,
    };
  });
}
