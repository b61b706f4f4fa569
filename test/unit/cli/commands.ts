import { commands as real } from '../../../src/commands/index.ts';

const option = (name, more = {}) => ({ name, type: 'option', ...more });
const toggle = (name, more = {}) => ({ name, type: 'boolean', ...more });
const command = (id, ...own) => {
  const shared = [
    option('namespace', { char: 'n' }),
    option('context'),
    option('kubeconfig'),
    toggle('verbose', { char: 'v' }),
  ];
  return {
    id,
    completion: real[id].completion,
    summary: `Does ${id}`,
    flags: Object.fromEntries([...own, ...shared].map((flag) => [flag.name, flag])),
  };
};

export const commands = [
  command(
    'migrate',
    option('dry-run', { options: ['none', 'client', 'server'] }),
    option('snapshot'),
    option('name'),
    option('keep-claim', { multiple: true }),
    toggle('yes', { char: 'y' }),
  ),
  command('move', option('class'), option('from-class')),
  command('snapshot', option('class')),
  command('restore'),
  command('apply'),
  command('rename'),
  command('resume'),
  command('wizard'),
];
