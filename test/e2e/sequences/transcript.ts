/** These are long, and the plan on stderr says the same. */
const withoutPlan = (key, value) => (['steps', 'objects', 'volumes'].includes(key) ? undefined : value);

function shortened(stdout) {
  try {
    return JSON.stringify(JSON.parse(stdout), withoutPlan);
  } catch {
    return stdout;
  }
}

/** What happened in a sequence, to be printed if it fails. */
export class Transcript {
  entries = [];

  note(line) {
    this.entries.push({ line });
  }

  noteExit({ code, stdout, stderr }, remark = '') {
    this.entries.push({ line: `  exit ${code}${remark}`, output: `${stderr}${shortened(stdout)}` });
  }

  get outline() {
    return this.entries.map(({ line }) => line);
  }

  get inFull() {
    const quoted = (output) => output.split('\n').flatMap((line) => (line ? [`  | ${line}`] : []));
    return this.entries.flatMap(({ line, output = '' }) => [line, ...quoted(output)]);
  }
}
