// What the build wrote down about the commands, so that help and completion need not load them, or oclif.
import { readFileSync } from 'node:fs';
import type { Interfaces } from '@oclif/core';
import type { CommandSpec } from './words.ts';

export interface Manifest {
  version: string;
  commands: CommandSpec[];
}

export function readManifest(root: URL): Manifest {
  const { version, commands } = read(root, 'oclif.manifest.json') as Interfaces.Manifest;
  return { version, commands: Object.values(commands) };
}

export function readHelp(root: URL, id = ''): string {
  return (read(root, 'dist/help.json') as Record<string, string>)[id] ?? '';
}

function read(root: URL, file: string): unknown {
  return JSON.parse(readFileSync(new URL(file, root), 'utf8'));
}
