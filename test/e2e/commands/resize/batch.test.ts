import { expect, test } from '../../harness/index.ts';
import { expectExit, PVC, statuses } from '../../support/expectations.ts';
import { runUntil } from '../../support/pausing.ts';
import { deployStatefulSet, storageOf } from '../../support/scenes.ts';

test.concurrent(
  'resize --all is killed while a StatefulSet is gone, and the same command does the rest',
  async ({ lab }) => {
    lab.requireLab();
    await Promise.all([
      deployStatefulSet(lab),
      lab.deployApp({ name: 'web', claims: ['data', { volume: 'large', size: '5Gi' }] }),
    ]);
    const command = 'resize --all --size 2Gi --yes -o json';
    const createsSet = ({ isWrite, verb, resource }) =>
      isWrite && verb === 'create' && resource === 'statefulsets';
    await (await runUntil(lab, command, createsSet)).kill();
    expect(statuses(expectExit(await lab.storage(command)))).toEqual({
      'sts/app': 'completed',
      'pvc/web-data': 'completed',
    });
    const sizes = (await lab.api.list(PVC)).map(({ metadata, status }) => [
      metadata.name,
      status.capacity.storage,
    ]);
    expect(Object.fromEntries(sizes)).toEqual({ 'data-app-0': '2Gi', 'web-data': '2Gi', 'web-large': '5Gi' });
    expect(storageOf((await lab.api.get('StatefulSet', 'app')).spec.volumeClaimTemplates[0])).toBe('2Gi');
    expect(expectExit(await lab.storage(command)).json.status).toBe('unchanged');
  },
);
