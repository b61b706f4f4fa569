import { beforeChange, CHANGES } from '../support/chart-changes.ts';
import { toYaml } from '../support/yaml.ts';
import { rollbackOf } from './migration.ts';
import { sweep } from './sweep.ts';

const migration = (change) => async (lab) => {
  const { subject, expectNew, expectOld } = await beforeChange(lab, change);
  const stdin = toYaml(change.fresh);
  return {
    command: `migrate ${subject} --to - --yes`,
    stdin,
    subject,
    expectDone: expectNew,
    expectUndone: expectOld,
  };
};

for (const name of [
  'a Deployment with a renamed claim',
  'a Deployment of another name, with a headless Service',
  'a version label, with a Service that gets an address',
  'only a Service',
])
  await sweep({ name: `migrate --to ${name}`, setUp: migration(CHANGES[name]) });

for (const name of [
  'a Deployment with a renamed claim',
  'a version label, with a Service that gets an address',
])
  await sweep({
    name: `the rollback from ${name}`,
    continues: true,
    setUp: rollbackOf(migration(CHANGES[name])),
  });
