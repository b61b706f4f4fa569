import { execFileSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { renderAdvice, renderAdviceIn } from '../../../../src/cli/views/advice.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';
import { upgradedAdvice } from '../../../../src/engine/journal/upgrade-advice.ts';
import { deletionCommand } from '../../../../src/engine/plan/deletion-command.ts';
import { asRepeat, script, shell } from '../../../../src/lib/shell.ts';

const PROD = { connection: ['--context=prod'] };
const claim = { kind: 'PersistentVolumeClaim', metadata: { name: 'data', namespace: 'shop', uid: 'u-1' } };

// An @ stands where the flag belongs.
test.for([
  [shell`kubectl get pv`, 'kubectl get pv@'],
  [shell`flux suspend kustomization web`, 'flux suspend kustomization web@'],
  [shell`argocd app set web --sync-policy none`, 'argocd app set web --sync-policy none'],
  [shell`kubectl storage convert -f .`, 'kubectl storage convert -f .'],
  [
    script`uid=$(${shell`kubectl get pvc/a -o jsonpath={.x}`})`,
    "uid=$(kubectl get pvc/a -o 'jsonpath={.x}'@)",
  ],
  [shell`kubectl apply -f ${script`<(${shell`kubectl get pv`})`}`, 'kubectl apply -f <(kubectl get pv@)@'],
  [
    shell`kubectl patch pv a -p ${'| kubectl $(kubectl x)'}`,
    "kubectl patch pv a -p '| kubectl $(kubectl x)'@",
  ],
  [{ ...shell`kubectl get pv`, comment: 'kubectl get' }, 'kubectl get pv@ # kubectl get'],
  ['kubectl cannot do this.', 'kubectl cannot do this.'],
])('%#', ([line, marked]) => {
  expect(renderAdvice(line, PROD)).toBe(marked.replaceAll('@', ' --context=prod'));
});

test.for([
  'kubectl storage finish deploy/app -n shop@',
  "kubectl get sts/a -o 'jsonpath={.spec}'@",
  'helm upgrade a CHART --dry-run=server% | kubectl storage migrate deploy/app --to - --yes@',
  'kubectl storage convert -f DIR --deployment a | kubectl storage migrate deploy/a --to -@',
  `values=$(helm get values a -o yaml%) && printf '%s\\n' "$values" | helm upgrade a CHART -f -%`,
  'Then, to unpause it:',
])('an older journal holds %s', (marked) => {
  const fill = (kubectl, helm) => marked.replaceAll('@', kubectl).replaceAll(/%(?!s)/g, helm);
  expect(renderAdvice(upgradedAdvice(fill('', '')), PROD)).toBe(
    fill(' --context=prod', ' --kube-context=prod'),
  );
});

test('each program of a line that bash runs gets the flags, in its own spelling', () => {
  const stubs = ['kubectl', 'helm', 'flux']
    .map((name) => `${name}() { cat >/dev/null; (IFS=,; echo "${name},$*" >&3); }; `)
    .join('');
  const line = script`uid=$(${shell`kubectl get a`}); ${shell`helm template b`} | ${shell`kubectl apply -f -`}; cat <(${shell`flux get c`})`;
  const connection = ["--context=it's (a|b)", '--as=me', '--as-group=ops', '--user=u'];
  const text = `exec 3>&1; ${stubs}${renderAdvice(line, { connection })}`;
  const calls = execFileSync('bash', ['-c', text], { encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
  expect(calls.trim().split('\n')).toEqual([
    `kubectl,get,a,${connection.join()}`,
    "helm,template,b,--kube-context=it's (a|b),--kube-as-user=me,--kube-as-group=ops",
    `kubectl,apply,-f,-,${connection.join()}`,
    `flux,get,c,${connection.join()}`,
  ]);
});

test.for([
  [asRepeat(shell`kubectl storage move pvc/a`), 'kubectl storage move pvc/a --label=a=b'],
  [shell`kubectl storage move pvc/other`, 'kubectl storage move pvc/other'],
  [asRepeat(shell`kubectl storage rename pvc/a b`), 'kubectl storage rename pvc/a b'],
])('only a repeat of the running command gets its other flags: %#', ([line, text]) => {
  expect(renderAdvice(line, { connection: [], repeat: { command: 'move', flags: ['--label=a=b'] } })).toBe(
    text,
  );
});

test("a document has its commands as text, and its users' objects as they are", () => {
  const get = shell`kubectl get pv`;
  const objects = [{ apiVersion: 'v1', spec: { next: ['a\nb'], fix: ['kubectl get pv'] } }];
  const document = {
    findings: [{ fix: ['Look:', get] }, { fix: [] }],
    steps: [{ kubectl: [get] }],
    operations: [{ error: { next: [get, '  | kubectl delete pvc a'] } }],
    objects,
  };
  expect(renderAdviceIn(document, PROD)).toEqual({
    findings: [{ fix: 'Look:\nkubectl get pv --context=prod' }, { fix: '' }],
    steps: [{ kubectl: ['kubectl get pv --context=prod'] }],
    operations: [{ error: { next: ['kubectl get pv --context=prod', '  | kubectl delete pvc a'] } }],
    objects,
  });
});

test.for([
  [{ isTTY: true }, {}, '  kubectl storage retain sts/db --context=prod &&'],
  [{ isTTY: true }, { areExamples: true }, '  kubectl storage retain sts/db --context=prod'],
  [{ isTTY: false }, {}, '  kubectl storage retain sts/db --context=prod'],
])('commands in a row stop at the first failure: %j %j', ([stream, options, first]) => {
  const advice = [shell`kubectl storage retain sts/db`, shell`kubectl scale sts/db --replicas=0`];
  expect(new Screen(stream, PROD).advice(advice, '', options).map(stripVTControlCharacters)).toEqual([
    first,
    '  kubectl scale sts/db --replicas=0 --context=prod',
  ]);
});

test('both halves of a deletion by uid go to the chosen cluster', () => {
  const halves = renderAdvice(deletionCommand(claim), PROD).split(' | ');
  expect(halves.map((half) => half.endsWith(' --context=prod'))).toEqual([true, true]);
});
