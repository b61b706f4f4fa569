import { classWith } from '../../support/moving.ts';
import { app, idle, replicas } from '../scenes.ts';

const GROW = 'resize pvc/data --size 2Gi --dry-run';

async function inFixedClass(lab) {
  return idle({ storageClassName: await classWith(lab, {}, { allowVolumeExpansion: false }) })(lab);
}

export const RESIZE = [
  {
    id: 'cannot-expand',
    when: 'the class is allowed to',
    setUp: inFixedClass,
    command: GROW,
    pick: / patch /,
    isSampled: true,
  },
  { id: 'cannot-expand', when: 'the data is copied', setUp: inFixedClass, command: GROW, pick: / move / },
  {
    id: 'cannot-expand',
    when: 'the volume has no class',
    setUp: app({ static: 'local' }),
    command: 'resize pvc/app-data --size 2Gi --dry-run',
    fill: { CLASS: 'standard' },
  },
  {
    id: 'smaller-size',
    when: 'the claim is larger',
    setUp: idle(),
    command: 'resize pvc/data --size 500Mi --dry-run',
  },
  {
    id: 'which-claim',
    when: 'a Deployment has two',
    setUp: app({ claims: ['data', 'wal'] }),
    command: 'resize deploy/app --size 2Gi --dry-run',
    pick: /app-data/,
    kind: 'replaces',
  },
  {
    id: 'template-stays',
    when: 'one claim of a StatefulSet is named',
    setUp: replicas(1),
    command: 'resize pvc/data-app-0 --size 2Gi --dry-run',
    kind: 'replaces',
  },
];
