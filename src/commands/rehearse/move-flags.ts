// The flags of `move` that get round an obstacle. A rehearsal follows the advice that the move itself gives.
import { errorsAmong } from '../../lib/findings.ts';
import { adviceText, asFlags } from '../../lib/shell.ts';
import { metadataList, NETWORK_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import type { Report } from '../../workflow/report.ts';
import type { Choices } from '../move/request.ts';

export type Workarounds = Pick<
  Choices,
  'cold' | 'asOwner' | 'image' | 'discardMetadata' | 'relabel' | 'network'
>;
type Told = Pick<Report, 'findings' | 'notices' | 'error'>;

/** The image to try if the default one fails and the user has named none. It is on another registry. */
export const OTHER_IMAGE = NETWORK_COPY_IMAGE;
/** Stands for an image that only the user can name. */
export const SOME_IMAGE = '--image IMAGE';

/** Each flag together with its value. */
export function flagsOf(workarounds: Workarounds): string[] {
  return asFlags<Workarounds>(workarounds, {
    cold: 'cold',
    asOwner: 'copy-as-owner',
    discardMetadata: (kinds) => [`--discard-metadata ${kinds.join()}`],
    relabel: 'selinux-relabel',
    network: 'network-copy',
    image: (image) => [`--image ${image}`],
  });
}

/** What a refusal, a failure or a warning of the run has told the user. */
function adviceOf({ findings, notices = [], error }: Told): string {
  const found = [...errorsAmong(findings), ...notices];
  const lines = [
    ...found.flatMap(({ message, fix }) => [message, ...fix]),
    error?.message ?? '',
    ...(error?.next ?? []),
  ];
  return lines.map((line) => adviceText(line)).join('\n');
}

export function advises(report: Told, flag: '--image' | '--cold'): boolean {
  return adviceOf(report).includes(flag);
}

/** What to try after this failure: `tried` with one more flag each. */
export function alternativesAfter(report: Told, tried: Workarounds): Workarounds[] {
  const advice = adviceOf(report);
  const lost = /--discard-metadata ([a-z,-]+)/.exec(advice)?.[1]?.split(',');
  const needsImage = advises(report, '--image');
  const changes: (Workarounds | false | undefined)[] = [
    lost && { discardMetadata: metadataList([...(tried.discardMetadata ?? []), ...lost]) },
    advice.includes('--selinux-relabel') && { relabel: true },
    advice.includes('--copy-as-owner') && { asOwner: true },
    needsImage && { image: tried.image ?? OTHER_IMAGE },
    advises(report, '--cold') && { cold: true },
    // Nothing tells a move that no node can attach both disks: its pod just does not start.
    !needsImage && advice.includes('-copy has not started') && { network: true },
  ];
  return changes
    .flatMap((change) => (change ? { ...tried, ...change } : []))
    .filter((next) => flagsOf(next).join() !== flagsOf(tried).join());
}
