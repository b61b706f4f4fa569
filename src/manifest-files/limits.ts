/** docs/convert.md states these. */
export const LIMITS = {
  /** Of all the files that one command reads. */
  bytes: 32 * 2 ** 20,
  /** In all those files, empty ones too: each takes time and memory, however short it is. */
  documents: 200_000,
  /** In one YAML document, whose syntax tree is held in memory whole. */
  tokens: 2_000_000,
  depth: 100,
  /** Values that aliases may stand for, for each character of their document. */
  aliasedPerCharacter: 10,
} as const;
