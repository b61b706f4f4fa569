import { posix } from 'node:path';
import { isIP } from 'node:net';
import { validImage } from '../../cli/image.ts';
import { validName } from '../../cli/targets.ts';
import { NONE } from '../../cli/views/text.ts';
import { isObjectName } from '../../kube/objects/names.ts';
import { UsageError } from '../../lib/errors.ts';
import { given } from '../../lib/given.ts';
import type { Changes } from './request.ts';

/** The options as typed, before validation. */
export type ModifyOptions = Omit<Changes, 'selector' | 'set' | 'expectFile'> & {
  set?: string[];
  expectFile?: string;
};

interface Form {
  is: string;
  accepts: (value: string) => boolean;
}

const isPlain = (text: string): boolean => /^[^\p{C}]{1,1024}$/u.test(text);
const staysInside = (path: string): boolean => isPlain(path) && !path.split('/').includes('..');
const isHost = (text: string): boolean =>
  isIP(text.replace(/^\[(.*)\]$/, '$1')) !== 0 || isObjectName(text.toLowerCase().replace(/\.$/, ''));

const HOST: Form = { is: 'a host name or an IP address', accepts: isHost };
const PORTAL: Form = {
  is: 'a host, with or without a port',
  accepts: (text) => isHost(text) || isHost(text.replace(/:\d{1,5}$/, '')),
};
const ABSOLUTE: Form = {
  is: 'an absolute path without ..',
  accepts: (text) => text.startsWith('/') && staysInside(text),
};
const FOLDER: Form = { is: 'a path without ..', accepts: staysInside };

/**
 * The fields that only say where a disk is reached. A driver's handle is not among them, since it also decides what the
 * driver deletes, and no mount can prove that.
 */
const FIELDS = new Map([
  ['nfs.server', HOST],
  ['nfs.path', ABSOLUTE],
  ['local.path', ABSOLUTE],
  ['hostPath.path', ABSOLUTE],
  ['iscsi.targetPortal', PORTAL],
  ['csi.volumeAttributes.server', HOST],
  ['csi.volumeAttributes.share', ABSOLUTE],
  ['csi.volumeAttributes.subdir', FOLDER],
]);

export const SETTABLE_FIELDS = [...FIELDS.keys()];

function splitPair(text: string, flag: string, example: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (key && value) return [key, value];
  throw new UsageError(`--${flag} ${JSON.stringify(text)} is not two parts with = between.`, [
    `Write it like ${example}.`,
  ]);
}

function parseSettings(texts: string[]): Record<string, string> {
  const settings = new Map<string, string>();
  for (const text of texts) {
    const [typed, value] = splitPair(text, 'set', 'nfs.server=10.0.0.7');
    const field = typed.replace(/^\.?spec\./, '');
    const form = FIELDS.get(field);
    if (!form)
      throw new UsageError(
        `--set cannot change ${JSON.stringify(typed)}. It changes only where the same disk is reached.`,
        [`Give one of ${SETTABLE_FIELDS.join(', ')}.`],
      );
    if (!form.accepts(value))
      throw new UsageError(`--set ${field} needs ${form.is}, not ${JSON.stringify(value)}.`, [
        'Correct the value.',
      ]);
    if (settings.has(field)) throw new UsageError(`--set gives ${field} twice.`, ['Give it once.']);
    settings.set(field, value);
  }
  return Object.fromEntries(settings);
}

function parseExpectation(typed: string): NonNullable<Changes['expectFile']> {
  const [path, text] = splitPair(typed, 'expect-file', 'meta.properties=node.id=2');
  if (posix.isAbsolute(path) || !staysInside(path) || !isPlain(text) || text.trim() === '')
    throw new UsageError(`--expect-file ${JSON.stringify(typed)} is not a file on the disk and a text.`, [
      "Give a path from the disk's top folder, without .., and a text from one line of that file.",
    ]);
  return { path, text };
}

export function parseChanges(options: ModifyOptions): Changes {
  const { attributesClass, className, toCsi, set, node, fromClass, expectFile, image } = options;
  if ([attributesClass, className, toCsi, set, node].every((option) => option === undefined))
    throw new UsageError('Say what is to change.', [
      'Pass --attributes-class, --class, --to-csi, --set or --node.',
    ]);
  if (expectFile !== undefined && (set ?? node) === undefined)
    throw new UsageError('--expect-file is for a disk that has a new address.', [
      'Pass --set or --node too, or leave it out.',
    ]);
  return {
    ...options,
    attributesClass: given(attributesClass, (text) => validName(text, 'attributes class name')),
    className: given(className, (text) => validName(text, 'class name')),
    fromClass: given(fromClass, (text) =>
      text === '' || text === NONE ? '' : validName(text, 'class name'),
    ),
    node: given(node, (text) => validName(text, 'node name')),
    set: given(set, parseSettings),
    expectFile: given(expectFile, parseExpectation),
    image: given(image, validImage),
  };
}
