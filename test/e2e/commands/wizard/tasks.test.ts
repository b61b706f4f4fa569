import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FULL_SUITE, sample } from '../../../full-suite.ts';
import { expect, test } from '../../harness/index.ts';
import { KEY } from '../../harness/terminal.ts';
import { installWiki } from '../../owners/helm-release.ts';
import { expectExit } from '../../support/expectations.ts';
import { deployStatefulSet, idleData } from '../../support/scenes.ts';
import { snapshotOf } from '../../support/snapshots.ts';
import { changesBy, CONFIRM, dryRun, LIST, task, toTask, walk } from './walk.ts';

const { enter, down, escape } = KEY;
const FIRST_CLAIM = ['❯ data-app-0', enter];
const SLOW = [
  ['PROVISIONER', 'slow'],
  ['❯ slow', enter],
];

async function expectCommands(lab, cases) {
  for (const [command, steps] of cases) {
    const result = await dryRun(lab, steps);
    expect(result, result.text).toMatchObject({ code: 0, command });
  }
}

test.concurrent('Escape goes back a question, also from the plan', async ({ lab }) => {
  await lab.deployApp();
  const terminal = lab.terminal('');
  await walk(terminal, [...toTask('rename'), ['❯ app-data', enter]]);
  expect(await terminal.shows('new name:')).not.toContain('Which Deployment');
  await walk(terminal, [
    ['new name:', escape],
    ['❯ app-data', escape],
    ['❯ audit', escape],
  ]);
  expect(await terminal.shows(LIST)).not.toContain('✔');
  await walk(terminal, [
    [LIST, enter],
    ['❯ Rename', enter],
    [CONFIRM, escape],
    ['❯ Rename', down, enter],
    [CONFIRM, enter],
  ]);
  const { code, text, isSane } = await terminal.ended();
  expect({ code, isSane }).toEqual({ code: 1, isSane: true });
  expect(text.match(/kubectl storage migrate app.*/g)).toEqual([expect.stringContaining('--claims keep')]);
  expect(await changesBy(lab)).toEqual([]);
});

test.concurrent('asks whether a claim stands for its StatefulSet', async ({ lab }) => {
  await deployStatefulSet(lab, { replicas: 2 });
  const [alone, all] = [
    ['❯ All ', down, enter],
    ['❯ All ', enter],
  ];
  const size = ['new size', '2Gi', enter];
  await expectCommands(
    lab,
    sample(
      [
        [
          'move pvc/data-app-0 --class slow --rolling',
          [task('move'), FIRST_CLAIM, alone, ...SLOW, ['❯ One at a time', enter]],
        ],
        ['resize sts/app --size 2Gi --template data', [task('resize'), FIRST_CLAIM, all, size]],
        ['resize pvc/data-app-0 --size 2Gi', [task('resize'), FIRST_CLAIM, alone, size]],
        [
          'move sts/app --class slow',
          [task('move'), FIRST_CLAIM, all, ...SLOW, ['❯ One at a time', down, enter]],
        ],
        ['snapshot sts/app --stop', [task('snapshot'), FIRST_CLAIM, all, ['❯ Keep it running', down, enter]]],
        [
          'move --from-class standard --class slow --rolling',
          [
            task('move many'),
            ['❯ standard', enter],
            ...SLOW,
            ['❯ In namespace', enter],
            ['❯ One at a time', enter],
          ],
        ],
      ],
      2,
    ),
  );
});

test.concurrent('opens with the tasks, searches them, and warns of none of its defaults', async ({ lab }) => {
  await deployStatefulSet(lab, { replicas: 2 });
  const search = (term, name) => [
    ['❯ audit', term],
    [`do? ${term}\n`],
    [`❯ ${name} `, enter],
    FIRST_CLAIM,
    ['❯ All ', enter],
  ];
  for (const steps of [
    [...search('zone', 'move'), ...SLOW, ['❯ One at a time', enter]],
    [...search('snap', 'snapshot'), ['❯ Keep it running', enter]],
  ]) {
    const { code, text } = await dryRun(lab, steps);
    expect(code, text).toBe(0);
    expect(text).not.toMatch(/none to migrate|warning:/);
  }
});

test.concurrent('moves to a zone or node that cannot mount the volume now', async ({ lab }) => {
  lab.requireLab();
  await lab.deployApp({ class: 'late' });
  const [{ spec }] = await lab.api.list('Pod');
  const [node, zone] = spec.nodeName === 'node-1' ? ['node-2', 'zone-b'] : ['node-1', 'zone-a'];
  const to = (downs, heading, name) => [
    ...toTask('move'),
    ['❯ app-data', enter],
    ['❯ Another class', down.repeat(downs), enter],
    async (terminal) => expect(await terminal.shows(heading)).not.toContain(` ${spec.nodeName} `),
    [heading, name],
    [`? ${name}\n`],
    [`❯ ${name} `, enter],
  ];
  const cases = [
    [`move pvc/app-data --zone ${zone}`, to(1, 'READY NODES', zone)],
    [`move pvc/app-data --node ${node}`, to(2, /NODE +ZONE/, node)],
  ];
  await expectCommands(lab, sample(cases, 1));
});

test.runIf(FULL_SUITE).concurrent('leads to df, restore and cleanup', async ({ lab }) => {
  lab.requireLab();
  await idleData(lab);
  const snapshot = await snapshotOf(lab, 'app-data');
  const restore = [task('restore'), ['OF CLAIM', enter]];
  await expectCommands(lab, [
    ['df', [task('df')]],
    [
      `restore volumesnapshot/${snapshot} app-data-restored`,
      [...restore, ['❯ Into a new claim', enter], ['(app-data-restored)', enter]],
    ],
    [`restore volumesnapshot/${snapshot} app-data --replace`, [...restore, ['❯ Into a new', down, enter]]],
  ]);
  expectExit(await lab.storage('move pvc/app-data --class fixed --yes'));
  await expectCommands(lab, [['cleanup', [task('cleanup')]]]);
});

test.concurrent("asks for a Helm release's new chart, and does not recommend keeping", async ({ lab }) => {
  const { helm } = await installWiki(lab);
  const start = ['❯ wiki ', enter];
  const terminal = lab.terminal('');
  await walk(terminal, [
    start,
    [/new chart\?.*❯ Yes /s, down, down, enter],
    [/❯ Rename .*\(recommended\)/, escape],
    ['❯ Yes ', enter],
    ['The new chart,', './new', enter],
    ['❯ The same', enter],
    ['Migrate 1 workload and upgrade?', 'n', enter],
  ]);
  const { text } = await terminal.ended();
  expect(text.replace(/\s/g, '')).toContain(`kubectlstorageupgradewiki./new-n${lab.namespace}`);
  expect(await changesBy(lab)).toEqual([]);
  if (!FULL_SUITE) return;

  writeFileSync(join(lab.folder, 'new.yaml'), (await helm('upgrade wiki ./new --dry-run=server')).stdout);
  const file = [start, ['❯ Yes ', down, enter], ['manifests:', 'new.yaml', enter]];
  await expectCommands(lab, [['migrate wiki --to new.yaml', file]]);
});

test.concurrent('leads to each change of a StatefulSet', async ({ lab }) => {
  const { apiVersion, kind, spec } = await deployStatefulSet(lab);
  const changed = { apiVersion, kind, metadata: { name: 'app' }, spec: { ...spec, serviceName: 'other' } };
  writeFileSync(join(lab.folder, 'new.json'), JSON.stringify(changed));
  const change = (downs) => [task('migrate'), [LIST, enter], ['❯ Its name', down.repeat(downs), enter]];
  const cases = [
    ['migrate sts/app --name db', [...change(0), ["StatefulSet's name:", 'db', enter]]],
    ['migrate sts/app --kind deployment', change(2)],
    ['migrate sts/app --template data=pages', [...change(1), ['template data:', 'pages', enter]]],
    ['migrate sts/app --to new.json', [...change(3), ['manifests:', 'new.json', enter]]],
  ];
  await expectCommands(lab, sample(cases, 2));
});
