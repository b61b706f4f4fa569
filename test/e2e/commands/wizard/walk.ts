import { KEY } from '../../harness/terminal.ts';

export const LIST = '❯ app ';
export const CONFIRM = 'Go ahead? (y/N)';

/** A plan is checked with server dry runs, which store nothing. */
export async function changesBy(lab) {
  return (await lab.writes()).filter(({ dryRun }) => !dryRun);
}

/** Each step is what to wait for, and then what to type; or a function of the terminal. */
export async function walk(terminal, steps) {
  for (const step of steps) await (Array.isArray(step) ? terminal.answer(...step) : step(terminal));
}

/** The step that takes this entry of the list of tasks, which has only those that are possible. */
export const task = (name) => async (terminal) => {
  const lines = (await terminal.shows(/❯ audit.*Enter selects/s)).split('\n');
  const rowOf = (entry) => lines.findIndex((line) => line.slice(2).startsWith(`${entry}  `));
  if (rowOf(name) < 0) throw new Error(`The list has no ${name}:\n${terminal.screen}`);
  terminal.type(KEY.down.repeat(rowOf(name) - rowOf('audit')), KEY.enter);
};

/** From the list of Deployments to a task. */
export const toTask = (name) => [[LIST, 'Something'], ['❯ Something', KEY.enter], task(name)];

/** What a dry run of the wizard prints after these steps, and the command that it says does the same. */
export async function dryRun(lab, steps) {
  const terminal = lab.terminal('wizard --dry-run=client');
  await walk(terminal, steps);
  const { code, text } = await terminal.ended();
  const command = /questions: +kubectl storage (.*?) ?(?:--dry-run|-n )/.exec(text.replaceAll('\n', ''))?.[1];
  return { code, text, command };
}
