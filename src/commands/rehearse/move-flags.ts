// The flags of `move` that get round an obstacle. A rehearsal follows the advice that the move itself gives.
import { adviceText } from '../../lib/shell.ts';
import { NETWORK_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import type { Report } from '../../workflow/report.ts';
import type { Choices } from '../move/request.ts';

export type Workarounds = Pick<Choices, 'cold' | 'asOwner' | 'image'>;

/** The image to try if the default one fails and the user has named none. It is on another registry. */
export const OTHER_IMAGE = NETWORK_COPY_IMAGE;
/** Stands for an image that only the user can name. */
export const SOME_IMAGE = '--image IMAGE';

export function flagsOf({ cold, asOwner, image }: Workarounds): string[] {
  return [cold && '--cold', asOwner && '--copy-as-owner', image && `--image ${image}`].filter(
    (flag) => typeof flag === 'string',
  );
}

/** What a refusal, a failure or a warning of the run has told the user. */
function adviceOf({ findings, notices = [], error }: Pick<Report, 'findings' | 'notices' | 'error'>): string {
  const found = [...findings.filter(({ severity }) => severity === 'error'), ...notices];
  const lines = [
    ...found.flatMap(({ message, fix }) => [message, ...fix]),
    error?.message ?? '',
    ...(error?.next ?? []),
  ];
  return lines.map((line) => adviceText(line)).join('\n');
}

export function advisesImage(report: Pick<Report, 'findings' | 'notices' | 'error'>): boolean {
  return adviceOf(report).includes('--image');
}

/** The workarounds with one more that the report advises, or undefined if it advises nothing new. */
export function withAdvised(
  report: Pick<Report, 'findings' | 'notices' | 'error'>,
  tried: Workarounds,
): Workarounds | undefined {
  const advice = adviceOf(report);
  if (!tried.asOwner && advice.includes('--copy-as-owner')) return { ...tried, asOwner: true };
  if (!tried.image && advisesImage(report)) return { ...tried, image: OTHER_IMAGE };
  if (!tried.cold && advice.includes('--cold')) return { ...tried, cold: true };
  return undefined;
}
