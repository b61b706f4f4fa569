/** docs/guides/convert.md states these. */
export const LIMITS = {
  /** In total, over all the files that one command reads. */
  bytes: 32 * 2 ** 20,
  /** In total. Empty documents count too, because each takes time and memory. */
  documents: 200_000,
  /** In one YAML document, whose syntax tree is held in memory whole. */
  tokens: 2_000_000,
  depth: 100,
  /** How many values aliases may expand to, per character of their document. */
  aliasedPerCharacter: 10,
} as const;
