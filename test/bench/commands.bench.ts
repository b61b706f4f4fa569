import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { expectExit } from '../e2e/support/expectations.ts';
import { claim, pod } from '../e2e/support/by-hand.ts';
import { test } from '../e2e/harness/index.ts';
import { interleaved, median, print, ratios, ROUNDS, shown, timed } from './figures.ts';

const PLUGIN = new URL('../../bin/kubectl-storage.js', import.meta.url).pathname;
const COMPLETER = new URL('../../bin/kubectl_complete-storage.js', import.meta.url).pathname;
const DRY_RUN = [PLUGIN, 'migrate', 'app', '--dry-run'];
const AUDITED = 'pv,pvc,pods,nodes,ns,deploy,sts,ds,jobs,cronjobs,storageclasses,csinodes,volumeattachments';
const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error("maxRSS",process.resourceUsage().maxRSS))';

/** Extra authorities make every start of Node slower, `node -e 0` too, and would flatter the ratios. */
const env = { NODE_EXTRA_CA_CERTS: undefined };

function running(lab, program, args) {
  return async () => {
    const { ms, result } = await timed(() => lab.spawn(program, args, { env }).result);
    return { ms, megabytes: Number(/maxRSS (\d+)/.exec(expectExit(result).stderr)?.[1]) / 1024 };
  };
}

const node = (lab, ...args) => running(lab, process.execPath, args);
const weighed = (lab, ...args) => node(lab, '--import', REPORT_MEMORY, PLUGIN, ...args);
const times = (samples) => samples.map(({ ms }) => ms);
const memory = (samples) => samples.map(({ megabytes }) => megabytes);

test('start-up', async ({ lab }) => {
  const { bare, ...commands } = await interleaved(2 * ROUNDS, {
    bare: node(lab, '-e', '0'),
    '--help': node(lab, PLUGIN, '--help'),
    '--version': node(lab, PLUGIN, '--version'),
    completion: node(lab, COMPLETER, ''),
  });
  const rows = Object.entries(commands).map(([name, samples]) => [
    name,
    shown(ratios(times(samples), times(bare)), 'x'),
  ]);
  print(`Start-up against node -e 0, ${shown(times(bare))}`, Object.fromEntries(rows));
});

test('convert', async ({ lab }) => {
  const example = readFileSync(new URL('../../examples/jenkins.yaml', import.meta.url), 'utf8');
  const converting = (documents) => {
    const file = join(lab.folder, `${documents}.yaml`);
    writeFileSync(
      file,
      Array.from({ length: documents / 3 }, (_, index) => example.replaceAll('jenkins', `app${index}`)).join(
        '---\n',
      ),
    );
    return weighed(lab, 'convert', '-f', file);
  };
  const { small, large } = await interleaved(ROUNDS, { small: converting(1002), large: converting(10_002) });
  print('convert, 10,000 documents against 1,000', {
    time: `${shown(ratios(times(large), times(small)), 'x')}; ${shown(times(large))}`,
    memory: `${shown(ratios(memory(large), memory(small)), 'x')}; ${shown(memory(large), ' MB')}`,
  });
});

/** Pending claims, and two pods on each that no scheduler takes, in ten other namespaces. */
async function crowd(lab, namespaces, from, to) {
  const indexes = Array.from({ length: to - from }, (_, index) => from + index);
  await pLimit(8).map(indexes, async (index) => {
    const api = lab.api.in(namespaces[index % namespaces.length]);
    await api.create(claim(`claim-${index}`, { storageClassName: 'late' }));
    for (const copy of 'ab')
      await api.create(pod(`pod-${index}-${copy}`, `claim-${index}`, { schedulerName: 'none' }));
  });
}

test('dry run and audit, as the cluster grows', async ({ lab }) => {
  await lab.deployApp();
  const namespaces = await Promise.all(Array.from({ length: 10 }, () => lab.anotherNamespace()));
  const measure = async () => {
    const proxy = await lab.proxy();
    expectExit(await lab.storage('migrate app --dry-run', { via: proxy }));
    const quick = await interleaved(2 * ROUNDS, {
      bare: node(lab, '-e', '0'),
      dryRun: node(lab, ...DRY_RUN),
    });
    return {
      requests: proxy.requests.length,
      dryRun: ratios(times(quick.dryRun), times(quick.bare)),
      ms: times(quick.dryRun),
    };
  };
  const audit = weighed(lab, 'audit', '-A');
  const empty = await measure();
  await crowd(lab, namespaces, 0, 500);
  const tenth = await interleaved(ROUNDS, { audit });
  await crowd(lab, namespaces, 500, 5000);
  const kubectl = running(lab, 'sh', ['-c', `kubectl get ${AUDITED} -A -o json > /dev/null`]);
  const whole = await interleaved(ROUNDS, { audit, kubectl });
  const crowded = await measure();
  print('migrate --dry-run against node -e 0', {
    alone: `${shown(empty.dryRun, 'x')}; ${shown(empty.ms)}; ${empty.requests} requests`,
    'beside 5,000 claims and 10,000 pods': `${shown(crowded.dryRun, 'x')}; ${shown(crowded.ms)}; ${crowded.requests} requests`,
    growth: `${(median(crowded.dryRun) / median(empty.dryRun)).toFixed(2)}x; in time alone ${(median(crowded.ms) / median(empty.ms)).toFixed(2)}x`,
  });
  print('audit -A on 5,000 claims and 10,000 pods', {
    time: shown(times(whole.audit)),
    'against kubectl get': shown(ratios(times(whole.audit), times(whole.kubectl)), 'x'),
    memory: shown(memory(whole.audit), ' MB'),
    'against a tenth of the size': `${(median(times(whole.audit)) / median(times(tenth.audit))).toFixed(2)}x`,
  });
});
