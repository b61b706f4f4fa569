// This is the contract between the files of scripts/ and the step that runs them in a pod.
import * as z from 'zod/mini';
import { formatBytes } from '../../kube/objects/quantity.ts';
import { formatDuration } from '../../lib/duration.ts';

export const COPY_CONTAINER = 'rsync';
export const DEFAULT_COPY_IMAGE = 'ghcr.io/instrumentisto/rsync-ssh:alpine3.23-r3';
/**
 * The default image has no program that could accept a connection, so a copy over the network uses one with
 * stunnel.
 */
export const NETWORK_COPY_IMAGE = 'quay.io/backube/volsync:0.16.0';
export const SENDER_PORT = 8873;

/** `trial` mounts only the new volume. `first` runs beside the application, and `final` once it has stopped. */
export const PASSES = ['trial', 'first', 'final'] as const;
export type CopyPass = (typeof PASSES)[number];

/** What `--discard-metadata` can let a copy lose. */
export const METADATA = [
  'owners',
  'modes',
  'acls',
  'xattrs',
  'hard-links',
  'special-files',
  'times',
] as const;
export type Metadata = (typeof METADATA)[number];

/** In a fixed order. An ACL is a part of a file's mode, so it goes with that. */
export function metadataList(kinds: readonly string[]): Metadata[] {
  return METADATA.filter((kind) => kinds.includes(kind) || (kind === 'acls' && kinds.includes('modes')));
}

/** The variables that are known at planning. An empty value turns its feature off. */
export interface PlannedVariables {
  /** `send` serves the old volume, and `receive` lets the plugin fill the new one. copy-passes.sh has the last three. */
  PASS: CopyPass | 'send' | 'receive' | 'look' | 'live' | 'empty';
  /** These three are the folders of the old volume, the new volume, and the Secret of a copy over the network. */
  SOURCE: string;
  TARGET: string;
  KEYS: string;
  /** The file that the first pass writes its `Estimate` to, and the final pass its `CopyResult`. */
  RESULT: string;
  /** The size of the new volume, if the data may not fit. */
  ROOM_KB: string;
  VERIFY: 'changed' | 'full';
  /** Set if the pod runs as the application's user instead of root. */
  AS_OWNER: 'yes' | '';
  /** The `Metadata` that may be lost, separated by commas. */
  DISCARD?: string;
}

/** The variables that the step adds when it creates the pod. The sender also gets its own ADDRESS. */
export interface RunVariables {
  /** The name of the folder on the new volume that holds the record of verified files. */
  RECORD: string;
  /** The address of the pod that serves the old volume. It is empty if this pod mounts that volume itself. */
  PEER: string;
  /**
   * The `digest` of an earlier final pass. That pass removed the record, so the digest shows that nothing has
   * changed.
   */
  EARLIER: string;
  /** A random name, set if the plugin runs commands in the pod. The pod then ends if it hears nothing for a lease. */
  LINK?: string;
  LEASE_SECONDS?: string;
  /** How long the pass may make no progress. */
  STALL_SECONDS?: string;
}

/** These are the script's own exit statuses. It also passes on those of rsync. */
export const COPY_EXIT = {
  noTool: 64,
  notEmpty: 65,
  noOwners: 66,
  tooSmall: 67,
  differs: 68,
  emptied: 69,
  blocked: 70,
  noTunnel: 71,
  dropped: 76,
  stalled: 73,
  unwritable: 74,
  namesCollide: 75,
};

const MEANINGS: Record<number, string> = {
  11: 'writing failed; the new volume may be too small',
  23: 'some files could not be read, or not be written as they are',
  24: 'files vanished while they were copied, so something still writes to the old volume',
  137: 'it was killed, perhaps for lack of memory; see --copy-resources',
  [COPY_EXIT.noTool]:
    'the image lacks a tool, or rsync with ACLs and extended attributes; pass another with --image',
  [COPY_EXIT.noTunnel]:
    'the image has no stunnel, which a copy over the network needs; pass another with --image',
  [COPY_EXIT.blocked]: `it cannot reach the pod that reads the old volume; allow TCP port ${SENDER_PORT} between pods with the label app.kubernetes.io/component=copy`,
  [COPY_EXIT.dropped]: 'it lost its connection to the plugin',
  [COPY_EXIT.notEmpty]: 'the new volume already holds files, which a copy would delete',
  [COPY_EXIT.noOwners]: 'the new volume does not keep owners and modes',
  [COPY_EXIT.unwritable]: 'it may not write to the top folder of the new volume',
  [COPY_EXIT.namesCollide]:
    'names that differ only in case would be one file on the new volume; rename those that it lists',
  [COPY_EXIT.stalled]:
    'it made no progress for as long as --timeout allows, so a mount or a connection hangs',
  [COPY_EXIT.tooSmall]: 'the data does not fit; pass a larger --size',
  [COPY_EXIT.differs]: 'the copy differs from the original, even after copying the differences again',
  [COPY_EXIT.emptied]: 'the old volume was empty, though the first pass found files on it',
};

export function meaningOfExit(status: number): string {
  return `${MEANINGS[status] ?? 'see its log'} (exit status ${status})`;
}

/** What a failed pass may report as its causes: metadata that the new volume refused, and these. */
const CAUSES = [...METADATA, 'symlinks', 'unreadable', 'unwritable'] as const;
export type Cause = (typeof CAUSES)[number];

export function causesOf(terminationMessage = ''): Cause[] {
  const [first, ...words] = terminationMessage.trim().split(' ');
  return first === 'failed' ? CAUSES.filter((cause) => words.includes(cause)) : [];
}

/**
 * Which files the final pass compared by checksum:
 * - `changed`: only those that may have changed since they were verified.
 * - `asked`: all, because the user asked for that.
 * - `file-system`: all, because a file system is not known to show every change in a file's inode or ctime.
 * - `listing`: all, because the script's list of files did not match rsync's count.
 * - `live`: all, while they were in use. `compared` counts only those that were the same.
 */
const METHODS = ['changed', 'asked', 'file-system', 'listing', 'live'] as const;

export const copyResultSchema = z.object({
  method: z.enum(METHODS),
  /** How many of the files the final pass compared by checksum. */
  compared: z.int(),
  files: z.int(),
  /** The same two in bytes. An earlier version did not record them. */
  comparedBytes: z.optional(z.number()),
  bytes: z.optional(z.number()),
  /** The old volume's lost+found could not be read, and was left out. */
  unread: z.optional(z.literal(true)),
  /** The SHA-256 of the list of paths, with their inodes and ctimes on both volumes. */
  digest: z.optional(z.string().check(z.regex(/^[0-9a-f]{64}$/))),
});
export type CopyResult = z.infer<typeof copyResultSchema>;

/** Returns undefined for the script in a plan of format 1, which wrote no result. */
export function resultOf(terminationMessage = ''): CopyResult | undefined {
  const [method, compared, files, digest, ...sizes] = terminationMessage.trim().split(' ');
  const [comparedBytes, bytes] = sizes.map(Number);
  return copyResultSchema.safeParse({
    method,
    compared: Number(compared),
    files: Number(files),
    comparedBytes,
    bytes,
    digest: digest === '-' ? undefined : digest,
    ...(sizes.includes('unread') && { unread: true }),
  }).data;
}

/** How long the final pass should take, and how much it should have to read. */
export const estimateSchema = z.object({ ms: z.number(), bytes: z.number(), files: z.number() });
export type Estimate = z.infer<typeof estimateSchema>;

export function estimateOf(terminationMessage = ''): Estimate | undefined {
  const numbers = /^estimate (\d{1,20}) (\d{1,20}) (\d{1,20})$/.exec(terminationMessage.trim());
  const [ms, bytes, files] = numbers?.slice(1).map(Number) ?? [];
  return estimateSchema.safeParse({ ms, bytes, files }).data;
}

export const PROGRESS_PREFIX = 'progress:';
/** The last line of a pass that has given up. A process that hangs in the kernel may keep its pod from ending. */
export const STALLED_LINE = `${PROGRESS_PREFIX} stalled`;
const BAR_WIDTH = 20;
const SECONDS_FOR_A_RATE = 2;

/** Turns a progress line of the pod's log into text for the user. Returns undefined for any other line. */
export function progressOf(line: string): string | undefined {
  if (line === `${PROGRESS_PREFIX} verifying`) return 'comparing the checksums of all files';
  if (line === `${PROGRESS_PREFIX} repairing`) return 'copying again what differs';
  const [, idle, limit] = /^progress: idle for (\d{1,9}) of (\d{1,9})$/.exec(line) ?? [];
  if (limit)
    return `no progress for ${formatDuration(1000 * Number(idle))}; giving up at ${formatDuration(1000 * Number(limit))}`;
  const [, compared, files] = /^progress: compared (\d{1,20}) of (\d{1,20})$/.exec(line) ?? [];
  if (files) return `comparing checksums: ${compared} of ${files} files`;
  const match = /^progress: (\d{1,20}) of (\d{1,20}) in (\d{1,9})$/.exec(line);
  if (!match) return undefined;
  const [bytes = 0, expected = 0, seconds = 0] = match.slice(1).map(Number);
  // Files grow while the application runs, so more may be copied than was expected.
  const total = Math.max(bytes, expected);
  if (bytes === 0) return 'starting to copy';
  const filled = Math.floor((BAR_WIDTH * bytes) / total);
  const bar = `copying [${'='.repeat(filled).padEnd(BAR_WIDTH)}] ${formatBytes(bytes)} of ${formatBytes(total)}`;
  if (bytes === total || seconds < SECONDS_FOR_A_RATE) return bar;
  const rate = bytes / seconds;
  return `${bar}, ${formatBytes(rate)}/s, ${formatDuration(1000 * Math.ceil((total - bytes) / rate))} left`;
}
