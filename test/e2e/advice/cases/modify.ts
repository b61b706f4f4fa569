import { twinOf, descriptionOf } from '../../../../src/storage/description.ts';
import { inPhase } from '../../support/by-hand.ts';
import { PV } from '../../support/expectations.ts';
import { ebsClasses } from '../../support/modifying.ts';
import { andThen, app, idle, replicas } from '../scenes.ts';

async function inTree(lab) {
  const classes = await ebsClasses(lab);
  return { ...(await idle({ storageClassName: classes.gp2 })(lab)), ...classes };
}

/** What remains of a twin once its journal and its claim have been deleted. */
async function leaveTwin(lab, { volume }) {
  const live = await lab.api.get(PV, volume);
  const twin = twinOf(live, descriptionOf(live), lab.uniqueName('twin'), 'gone');
  twin.spec.claimRef.uid = live.metadata.uid;
  await lab.api.create({ ...twin });
  await lab.api.until(PV, twin.metadata.name, inPhase('Released'));
}

export const MODIFY = [
  {
    id: 'could-modify',
    when: 'a move stays with its driver',
    setUp: app(),
    command: 'move deploy/app --class fixed --dry-run',
    pick: / --class /,
    kind: 'replaces',
  },
  {
    id: 'other-driver',
    when: 'the class has another driver',
    setUp: idle(),
    command: 'modify pvc/data --class files --dry-run',
    kind: 'replaces',
  },
  {
    id: 'in-tree-volume',
    when: 'an attributes class is asked for',
    setUp: inTree,
    command: ({ attributes }) => `modify pvc/data --attributes-class ${attributes} --dry-run`,
    kind: 'replaces',
  },
  { id: 'in-tree-volume', when: 'audit finds one', setUp: inTree, command: 'audit' },
  {
    id: 'template-stays',
    when: 'one claim of a StatefulSet is modified',
    setUp: replicas(1),
    command: 'modify pvc/data-app-0 --class fixed --dry-run',
    kind: 'replaces',
  },
  { id: 'twin-left', when: 'its journal is gone', setUp: andThen(idle(), leaveTwin), command: 'audit' },
];
