import { expect, FULL_SUITE, sample, test } from '../../harness/index.ts';
import { KEY } from '../../harness/terminal.ts';
import { releasedVolume } from '../../support/released-volume.ts';
import { changesBy, CONFIRM, LIST, toTask, walk } from './walk.ts';

const { enter, down, ctrlC, clearLine } = KEY;
const CLAIMS = '❯ Rename';
/** Sets a colour or a style. */
const STYLE = new RegExp(`${'\x1b'}\\[[\\d;]*m`);

test.concurrent('migrates with Enter, Enter and yes', async ({ lab }) => {
  const app = await lab.deployApp();
  const terminal = lab.terminal('');
  const list = await terminal.shows(LIST);
  expect(list).toMatch(new RegExp(`^Context \\S+, namespace ${lab.namespace}\\.`));
  expect(list).toMatch(/app +app-data +1Gi +standard +Delete +low/);
  terminal.type(enter);
  expect(await terminal.shows(CLAIMS)).toMatch(/Rename +data-app-0: .*\(recommended\)\n +Keep +app-data: /);
  await walk(terminal, [
    [CLAIMS, enter],
    [CONFIRM, 'y', enter],
  ]);
  const { code, text, isSane } = await terminal.ended();
  expect({ code, isSane }).toEqual({ code: 0, isSane: true });
  expect(text.split('\n').at(-1)).toBe(`  kubectl storage migrate app -n ${lab.namespace}`);
  expect(terminal.raw).toMatch(STYLE);
  await app.expectData('data-app-0');
});

test.concurrent('searches, judges names as they are typed, and defaults to No', async ({ lab }) => {
  await Promise.all([lab.deployApp(), lab.deployApp({ name: 'web' })]);
  const terminal = lab.terminal('migrate --restore-reclaim-policy', { env: { NO_COLOR: '1' } });
  await walk(terminal, [
    [LIST, 'we'],
    ['❯ web', enter],
    [CLAIMS, down, down, enter],
    ["StatefulSet's name: (web)", 'My_db'],
    ['must consist of lower-case', enter, 'x'],
    ['name: My_dbx', clearLine, 'db'],
    ['first pod will be db-0', enter],
    ['template for web-data: (data)', 'home'],
    ['claim will be home-db-0', enter],
  ]);
  expect(await terminal.shows(CONFIRM)).toMatch(/sts\/db +→ pvc\/home-db-0 .* Delete\)/);
  terminal.type(enter);
  const { code, text } = await terminal.ended();
  expect(code).toBe(1);
  expect(text.replaceAll('\n', '')).toContain(
    `kubectl storage migrate web --name db --template data=home --restore-reclaim-policy -n ${lab.namespace}`,
  );
  expect(terminal.raw).not.toMatch(STYLE);
  expect(await changesBy(lab)).toEqual([]);
});

test.concurrent('recommends keeping a shared claim, and asks what other replicas get', async ({ lab }) => {
  await lab.deployApp({ class: 'files', replicas: 2 });
  const terminal = lab.terminal('wizard --dry-run');
  await walk(terminal, [
    [LIST, enter],
    [/❯ Keep .*\(recommended\)/, down, enter],
    ['❯ A clone', down, enter],
  ]);
  const { code, text } = await terminal.ended();
  expect(code).toBe(0);
  expect(text.replaceAll('\n', '')).toContain('migrate app --claims rename --other-replicas empty --dry-run');
});

test.concurrent.runIf(FULL_SUITE)('offers an unfinished operation first', async ({ lab }) => {
  const app = await lab.deployApp();
  const { spec } = await lab.api.get('PersistentVolumeClaim', 'app-data');
  const letGo = await lab.holdDetach(spec.volumeName);
  const run = lab.spawnStorage('migrate app --yes');
  await run.printed(/\] Wait until no pod/);
  run.kill('SIGINT');
  await run.result;
  await letGo();
  const { findings } = (await lab.storage('audit -o json')).json;
  expect(findings.filter(({ severity }) => severity === 'error')).toMatchObject([
    { id: 'operation-unfinished', object: 'deploy/app' },
  ]);

  const writes = await changesBy(lab);
  const left = lab.terminal('');
  await left.answer('❯ Resume', ctrlC);
  expect(await left.ended()).toMatchObject({ code: 130, isSane: true });
  expect(await changesBy(lab)).toEqual(writes);

  const terminal = lab.terminal('');
  await walk(terminal, [
    ['migrate of deploy/app is not finished', enter],
    [CONFIRM, 'y', enter],
  ]);
  expect(await terminal.ended()).toMatchObject({
    code: 0,
    text: expect.stringContaining('kubectl storage resume storage-deploy-app.1'),
  });
  await app.expectData('data-app-0');
});

test.concurrent('leads from an empty namespace to one with something to migrate', async ({ lab }) => {
  const namespace = await lab.anotherNamespace();
  await lab.deployApp({ namespace });
  const terminal = lab.terminal('migrate --claims keep --dry-run');
  await walk(terminal, [
    [/none to migrate.*NAMESPACE/s, namespace],
    [`namespace? ${namespace}`],
    [`❯ ${namespace}`, enter],
    [LIST, enter],
  ]);
  const { code, text } = await terminal.ended();
  expect(code).toBe(0);
  expect(text.replaceAll('\n', '')).toMatch(
    new RegExp(`migrate app --claims=keep --dry-run\\S* -n ${namespace}`),
  );
});

const CLAIM = ['❯ app-data', enter];

test.concurrent('leads to each of the other commands', async ({ lab }) => {
  await lab.deployApp();
  const volume = await releasedVolume(lab, 'gone');
  const chores = {
    audit: [],
    'retain pvc/app-data': [CLAIM],
    'rename pvc/app-data wiki': [
      CLAIM,
      ['new name:', 'app-data'],
      ['of that name already', clearLine, 'wiki', enter],
    ],
    'resize pvc/app-data --size 3Gi': [
      CLAIM,
      ['(now 1Gi)', '1Gi'],
      ['must be more than 1Gi', clearLine, '3Gi'],
      ['grows by 2Gi', enter],
    ],
    'move pvc/app-data --class slow': [CLAIM, ['PROVISIONER', 'slow'], ['❯ slow', enter]],
    [`rebind pv/${volume} gone`]: [
      ['WAS CLAIM', enter],
      ['gets it: (gone)', enter],
    ],
  };
  for (const [index, [command, steps]] of Object.entries(chores).entries()) {
    const terminal = lab.terminal('wizard --dry-run=client');
    await walk(terminal, [...toTask(command.split(' ')[0]), ...steps]);
    const { code, text } = await terminal.ended();
    expect(code, text).toBe(0);
    expect(text).toContain(index === 0 ? '1 Released volume (1Gi)' : 'Dry run (client)');
    expect(text.replaceAll('\n', '')).toContain(`  kubectl storage ${command}`);
  }
});

const TO_NAMES = [
  [LIST, enter],
  [CLAIMS, down, down, enter],
];
const MIGRATION_PROMPTS = {
  'the list': [[LIST]],
  'keep or rename': [[LIST, enter], [CLAIMS]],
  'a name': [...TO_NAMES, ["StatefulSet's name"]],
  'a template': [...TO_NAMES, ["StatefulSet's name", enter], ['template for']],
  'other replicas': [[LIST, 'many'], ['❯ many', enter], ['❯ Keep', down, enter], ['❯ A clone']],
  'the plan': [[LIST, enter], [CLAIMS, enter], [CONFIRM]],
  namespaces: [[LIST, 'Another'], ['❯ Another', enter], [/Type a namespace|NAMESPACE/]],
};
const OTHER_PROMPTS = {
  'other tasks': [[LIST, 'Something'], ['❯ Something', enter], ['❯ audit']],
  'a claim': [...toTask('retain'), ['❯ app-data']],
  "a claim's name": [...toTask('rename'), CLAIM, ['new name:']],
  'a size': [...toTask('resize'), CLAIM, ['new size']],
  'a class': [...toTask('move'), CLAIM, ['PROVISIONER']],
  'a volume': [...toTask('rebind'), ['WAS CLAIM']],
};

test.concurrent.for(
  sample([
    ['a migration', MIGRATION_PROMPTS],
    ['another task', OTHER_PROMPTS],
  ]),
)(
  'Ctrl-C at any prompt of %s changes nothing, and leaves the terminal sane',
  async ([, prompts], { lab }) => {
    await Promise.all([lab.deployApp(), lab.deployApp({ name: 'many', class: 'files', replicas: 2 })]);
    await releasedVolume(lab, 'gone');
    for (const [prompt, steps] of Object.entries(prompts)) {
      const terminal = lab.terminal('');
      await walk(terminal, steps);
      terminal.type(ctrlC);
      expect(await terminal.ended(), prompt).toMatchObject({
        code: 130,
        isSane: true,
        text: expect.stringMatching(/Interrupted\. Nothing was changed\.$/),
      });
    }
    expect(await changesBy(lab)).toEqual([]);
  },
);

test.concurrent.for([
  ['a dumb terminal', { env: { TERM: 'dumb' } }],
  ['a terminal of no width', { columns: 0 }],
])('asks by number on %s', async ([, options], { lab }) => {
  const app = await lab.deployApp();
  const left = lab.terminal('', options);
  await left.answer('StatefulSet? [1]', ctrlC);
  expect(await left.ended()).toMatchObject({ code: 130, isSane: true });
  expect(await changesBy(lab)).toEqual([]);

  const terminal = lab.terminal('', options);
  await walk(terminal, [
    ['StatefulSet? [1]', '9', enter],
    ['Type a number from 1 to 3.', 'app', enter],
    ['keep it? [1]', '3', enter],
    ['name: [app]', 'A', enter],
    ['must consist of', enter],
    ['app-data: [data]', enter],
    [CONFIRM, 'y', enter],
  ]);
  expect(await terminal.ended()).toMatchObject({ code: 0, isSane: true });
  expect(terminal.raw).not.toContain('\x1b');
  await app.expectData('data-app-0');
});

test.concurrent("a volume's path stays text in a prompt", async ({ lab }) => {
  await lab.deployApp({
    static: 'hostPath',
    accessModes: ['ReadWriteMany'],
    edit: ({ volumes: [volume] }) => (volume.spec.hostPath.path += '/\x1b]0;title\x07'),
  });
  const terminal = lab.terminal('');
  const screen = await terminal.shows(/❯ app .*typing searches/s);
  expect(screen.replaceAll('\n', '')).toContain('\\u001b]0;title\\u0007');
  expect(terminal.raw).not.toContain('\x1b]');
});

test.concurrent('says what to run when there is no terminal', async ({ lab }) => {
  expect(await lab.storage('wizard', { stdin: 'y\n' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('kubectl storage audit'),
  });
});
