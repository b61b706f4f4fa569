import { expect, test } from '../harness/index.ts';

test.concurrent(
  'an apply with a stale resourceVersion creates an object, but never changes one',
  async ({ lab }) => {
    const apply = (value) =>
      lab.api.apply(
        { kind: 'ConfigMap', metadata: { name: 'once', resourceVersion: '1' }, data: { value } },
        'helm',
      );
    const created = await apply('first');
    expect(created.metadata.managedFields).toMatchObject([{ manager: 'helm', operation: 'Apply' }]);
    for (const value of ['first', 'second'])
      await expect(apply(value)).rejects.toMatchObject({ status: 409 });
    expect(await lab.api.get('ConfigMap', 'once')).toEqual(created);
  },
);
