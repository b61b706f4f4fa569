import { execFileSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { deletionCommand } from '../../../../src/engine/plan/deletion-command.ts';
import {
  addConnectionFlags,
  addConnectionFlagsToDocument,
} from '../../../../src/cli/views/connection-flags.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';

const PROD = ['--context=prod'];

// An @ stands where the flag belongs.
test.for([
  'kubectl get pv@',
  'flux suspend kustomization web -n flux-system@',
  'argocd app set web --sync-policy none',
  'kubectl storage convert -f .',
  "uid=$(kubectl get pvc/a -o 'jsonpath={.metadata.uid}'@)",
  'kubectl annotate pvc/a at="$(date)"@',
  'kubectl label pv/a uid="$(kubectl get pvc/a -o name@)"@',
  'kubectl get pv a -o yaml@ | kubectl create -f -@',
  'kubectl get pv a 2>&1@ || kubectl get pv@ && kubectl get pvc@; flux get all@',
  'kubectl storage convert -f . | kubectl storage migrate web --to -@',
  'kubectl storage migrate web --to <(kubectl storage convert -f a)@',
  'kubectl apply -f <(kubectl get pv a -o yaml@)@',
  `kubectl patch pv a -p '{"a":"| kubectl get $(kubectl x)"}'@`,
  `kubectl patch pv a -p '{"uid":"'"$uid"'"}'@`,
  'kubectl annotate pv a b="; kubectl get) -- #"@',
  String.raw`kubectl get 'a'\''| kubectl b' $'c\'| kubectl d'@`,
  'kubectl exec web@ -- kubectl get pv',
  'kubectl get pv@ # kubectl get | kubectl get',
])('%s', (marked) => {
  expect(addConnectionFlags(marked.replaceAll('@', ''), PROD)).toBe(
    marked.replaceAll('@', ' --context=prod'),
  );
});

test('each program of a line that bash runs gets the flags, in its own spelling', () => {
  const stubs = ['kubectl', 'helm', 'flux']
    .map((name) => `${name}() { cat >/dev/null; (IFS=,; echo "${name},$*" >&3); }; `)
    .join('');
  const line = 'uid=$(kubectl get a); helm template b | kubectl apply -f -; cat <(flux get c)';
  const flags = ["--context=it's (a|b)", '--as=me', '--as-group=ops', '--user=u'];
  const script = `exec 3>&1; ${stubs}${addConnectionFlags(line, flags)}`;
  const calls = execFileSync('bash', ['-c', script], { encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
  expect(calls.trim().split('\n')).toEqual([
    `kubectl,get,a,${flags.join()}`,
    "helm,template,b,--kube-context=it's (a|b),--kube-as-user=me,--kube-as-group=ops",
    `kubectl,apply,-f,-,${flags.join()}`,
    `flux,get,c,${flags.join()}`,
  ]);
});

test("a document's commands get them, and neither its sentences nor its users' objects do", () => {
  const document = (flag: string) => ({
    findings: [
      { severity: 'error', message: 'kubectl get pv', fix: `Look; kubectl can:\nkubectl get pv${flag}` },
    ],
    steps: [{ kubectl: [`uid=$(kubectl get pvc/a${flag})`] }],
    operations: [{ error: { next: [`flux get all${flag}`, '  | kubectl delete pvc a'] } }],
    objects: [{ apiVersion: 'v1', spec: { next: ['kubectl get pv'] } }],
  });
  expect(addConnectionFlagsToDocument(document(''), PROD)).toEqual(document(' --context=prod'));
});

test.for([
  [{ isTTY: true }, {}, '  kubectl storage retain sts/db --context=prod &&'],
  [{ isTTY: true }, { areExamples: true }, '  kubectl storage retain sts/db --context=prod'],
  [{ isTTY: false }, {}, '  kubectl storage retain sts/db --context=prod'],
])('commands in a row stop at the first failure: %j %j', ([stream, options, first]) => {
  const screen = Object.assign(new Screen(stream), { connectionFlags: PROD });
  const lines = screen.advice(
    ['kubectl storage retain sts/db', 'kubectl scale sts/db --replicas=0'],
    '',
    options,
  );
  expect(lines.map(stripVTControlCharacters)).toEqual([
    first,
    '  kubectl scale sts/db --replicas=0 --context=prod',
  ]);
});

test('both halves of a deletion by uid go to the chosen cluster', () => {
  const claim = { kind: 'PersistentVolumeClaim', metadata: { name: 'data', namespace: 'shop', uid: 'u-1' } };
  const halves = addConnectionFlags(deletionCommand(claim), ['--context=prod']).split(' | ');
  expect(halves.map((half) => half.endsWith(' --context=prod'))).toEqual([true, true]);
});
