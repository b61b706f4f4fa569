import { execute } from '@oclif/core';

export async function main(argv: string[], root: string): Promise<void> {
  await execute({ args: argv, dir: root });
}
