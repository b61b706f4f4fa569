import type { Command } from '@oclif/core';
import { byPurpose } from '../src/cli/help.ts';
import { flagsOf, hasOptionalValue, type FlagSpec } from '../src/cli/words.ts';
import { EXIT } from '../src/lib/errors.ts';

const EXIT_MEANINGS: [number, string][] = [
  [EXIT.done, 'Done, or nothing to do.'],
  [EXIT.failed, 'Failed. The message says what state things are in and what to run next.'],
  [EXIT.usage, 'Bad usage or input. Nothing was changed.'],
  [EXIT.refused, 'Refused by a check, in a dry run too. Nothing was changed.'],
  [EXIT.interrupted, 'Interrupted.'],
];

/** docs/reference/commands.md. A group of flags that several commands share is listed once. */
export function commandsPage(all: Command.Cached[]): string {
  const commands = all.filter(({ hidden }) => !hidden);
  const grouped = new Map(flagsOf(commands).flatMap((flag) => (flag.helpGroup ? [[flag.name, flag]] : [])));
  const groups = new Set([...grouped.values()].map(({ helpGroup }) => helpGroup));
  const blocks = [
    '<!-- Written by `npm run build` from the commands in src/. Edit those, not this page. -->',
    '# Commands',
    ...byPurpose(commands).map(([purpose, some]) =>
      table(
        [purpose, 'Does'],
        some.map((command) => [`[${command.id}](#${command.id})`, prose(summary(command))]),
      ),
    ),
    'Flags are spelled as in kubectl: `-n prod`, `-nprod`, `--namespace=prod`, `--yes=false`. A value in brackets is optional and needs its `=`.',
    ...commands.flatMap(commandBlocks),
    ...[...groups].flatMap((group) => [
      `## ${groupTitle(group)}`,
      flagTable([...grouped.values()].filter(({ helpGroup }) => helpGroup === group)),
    ]),
    '## Exit status',
    table(
      ['Status', 'Meaning'],
      EXIT_MEANINGS.map(([status, meaning]) => [String(status), meaning]),
    ),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function summary(command: Command.Cached): string {
  return command.summary ?? command.description?.split('\n')[0] ?? '';
}

function commandBlocks(command: Command.Cached): string[] {
  const fill = (text: string) =>
    text.replaceAll('<%= config.bin %>', 'kubectl storage').replaceAll('<%= command.id %>', command.id);
  const flags = flagsOf([command]);
  const groups = [...new Set(flags.flatMap(({ helpGroup }) => helpGroup ?? []))].map(groupTitle);
  const links = groups.map(
    (title) => `[${title.toLowerCase()}](#${title.toLowerCase().replaceAll(' ', '-')})`,
  );
  const examples = (command.examples ?? []).map((example) =>
    typeof example === 'string' ? example : `# ${example.description}\n${example.command}`,
  );
  return [
    `## ${command.id}`,
    prose(command.summary ?? ''),
    fenced('text', usage(command)),
    prose(fill(command.description ?? '')),
    table(
      ['Argument', 'Meaning'],
      Object.values(command.args).map(({ name, description }) => [
        `\`${name.toUpperCase()}\``,
        prose(description ?? ''),
      ]),
    ),
    flagTable(flags.filter(({ helpGroup }) => !helpGroup)),
    links.length > 0 ? `Also takes the ${links.join(' and the ')}.` : '',
    fenced('sh', fill(examples.join('\n'))),
  ];
}

function usage({ id, args, strict }: Command.Cached): string {
  const operands = Object.values(args).map(({ name, required }) => {
    const word = name.toUpperCase() + (strict === false ? '...' : '');
    return required ? word : `[${word}]`;
  });
  return ['kubectl storage', id, ...operands, '[FLAGS]'].join(' ');
}

function groupTitle(group = ''): string {
  return `${group.charAt(0).toUpperCase()}${group.slice(1).toLowerCase()} flags`;
}

function flagTable(flags: FlagSpec[]): string {
  const rows = flags.filter(({ hidden }) => !hidden).map((flag) => [`\`${spelling(flag)}\``, meaning(flag)]);
  return table(['Flag', 'Meaning'], rows);
}

function spelling(flag: FlagSpec): string {
  const names = `${flag.char ? `-${flag.char}, ` : ''}--${flag.name}`;
  if (flag.type === 'boolean') return names;
  const value = [flag.helpValue ?? flag.options ?? 'VALUE'].flat().join('|');
  return hasOptionalValue(flag) ? `${names}[=${value}]` : `${names} ${value}`;
}

function meaning(flag: FlagSpec): string {
  const notes =
    flag.type === 'option'
      ? [flag.default && `Default: \`${flag.default}\`.`, flag.multiple && 'Repeatable.']
      : [];
  return prose(
    [flag.summary, flag.description, flag.required && 'Required.', ...notes].filter(Boolean).join(' '),
  );
}

/** Outside a code span, Markdown would take `<claim>` for a tag. */
function prose(text: string): string {
  return text.replace(/`[^`]*`|</g, (match) => (match === '<' ? '&lt;' : match));
}

function fenced(language: string, text: string): string {
  return text && `\`\`\`${language}\n${text}\n\`\`\``;
}

function table(header: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const cell = (text: string) => text.replaceAll('|', '\\|').replace(/\s*\n\s*/g, ' ');
  return [header, header.map(() => '---'), ...rows]
    .map((row) => `| ${row.map(cell).join(' | ')} |`)
    .join('\n');
}
