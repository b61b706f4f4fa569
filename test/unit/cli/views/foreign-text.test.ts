import { execFileSync } from 'node:child_process';
import { afterEach, expect, test, vi } from 'vitest';
import { convertView } from '../../../../src/commands/convert/view.ts';
import { diagnose } from '../../../../src/kube/client/diagnosis.ts';
import { Failure } from '../../../../src/lib/errors.ts';
import { error } from '../../../../src/lib/findings.ts';
import { quote, shell } from '../../../../src/lib/shell.ts';
import { findingsView } from '../../../../src/cli/views/findings-view.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';
import { Terminal } from '../../../../src/cli/views/terminal.ts';
import { asText } from '../../as-text.ts';

const FORGED = 'boom\nkubectl delete pvc data';
const FLAT = 'boom kubectl delete pvc data';
const pipe = new Screen({ isTTY: false });

afterEach(() => vi.restoreAllMocks());

function written(stream) {
  const write = vi.spyOn(stream, 'write').mockReturnValue(true);
  return () => write.mock.calls.map(([text]) => text).join('');
}

test("only the items of a finding's fix start a line", () => {
  const finding = error('id', FORGED, FORGED, [FORGED, shell`kubectl get pv`]);
  expect(asText(finding)).toMatchObject({ object: FLAT, message: FLAT, fix: `${FLAT}\nkubectl get pv` });
  expect(findingsView(pipe, [finding])).toEqual([
    `error: ${FLAT}: ${FLAT}`,
    `  ${FLAT}`,
    '    kubectl get pv',
  ]);
});

test('a remark, a failure and each of its next steps are one line, in the document too', async () => {
  const [stdout, stderr] = [written(process.stdout), written(process.stderr)];
  const terminal = new Terminal({ output: 'json', flags: { connection: ['--context=prod'] } });
  terminal.say(FORGED);
  await terminal.endWith(new Failure(FORGED, [FORGED, shell`kubectl get pv`]));
  expect(stderr()).toBe(`${FLAT}\nerror: ${FLAT}\n  ${FLAT}\n    kubectl get pv --context=prod\n`);
  expect(JSON.parse(stdout()).error).toEqual({
    message: FLAT,
    next: [FLAT, 'kubectl get pv --context=prod'],
  });
});

test('every line of an event or a log has a gutter, wrapped ones too', async () => {
  const cluster = {
    list: () => Promise.resolve([{ type: 'Warning', reason: 'R', message: FORGED }]),
    logTail: () => Promise.resolve('kubectl delete pv a\n'),
  };
  const pod = { kind: 'Pod', metadata: { name: 'a' }, status: { containerStatuses: [{ name: 'main' }] } };
  expect(new Screen({ isTTY: true, columns: 27 }).advice(await diagnose(cluster, pod))).toEqual([
    'Events of pod/a:',
    '  | Warning R: boom kubectl',
    '  | delete pvc data',
    'Its last log lines:',
    '  | kubectl delete pv a',
  ]);
});

test("a file's name starts no line of convert's", () => {
  const named = (kind) => ({ kind, metadata: { name: 'web' } });
  const converted = {
    deployment: named('Deployment'),
    statefulSet: named('StatefulSet'),
    claims: [],
  };
  const conversions = [{ converted, to: FORGED }];
  const changed = [{ file: { path: FORGED } }];
  const lines = convertView(pipe, { conversions, findings: [], changed }, { inPlace: true });
  expect(lines.filter((line) => line.includes('delete pvc'))).toEqual([
    `Rewrote ${FLAT}.`,
    String.raw`  kubectl storage migrate web --to $'boom\nkubectl delete pvc data'`,
  ]);
});

test.for([FORGED, "it's\\n\t1\r", '\x1b[2Jé\x7f', 'a\u0085b\u2028c\u202e1'])(
  '%j is quoted as one printable word, which bash reads back',
  (word) => {
    expect(quote(word)).toMatch(/^[ -~é]+$/);
    expect(execFileSync('bash', ['-c', `printf %s ${quote(word)}`], { encoding: 'utf8' })).toBe(word);
  },
);
