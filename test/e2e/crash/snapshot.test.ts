import { expectFreshSnapshot } from '../support/moving.ts';
import { migration } from './migration.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'migrate --snapshot',
  async setUp(lab) {
    const prepared = await migration({ flags: '--snapshot' })(lab);
    const { spec } = await lab.api.get('PersistentVolumeClaim', 'app-data');
    const expectDone = () => prepared.expectDone().then(() => expectFreshSnapshot(lab, spec.volumeName));
    return { ...prepared, expectDone };
  },
});
