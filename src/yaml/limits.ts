/** docs/guides/convert.md states these. */
export const LIMITS = {
  /** In total, over all the files that one command reads. */
  bytes: 32 * 2 ** 20,
  /** Over all files. Empty documents count too, because each takes time and memory. */
  documents: 200_000,
  /** In one YAML document, because its whole syntax tree is held in memory. */
  tokens: 2_000_000,
  depth: 100,
  /** How many values aliases may expand to, per character of their document. */
  aliasedPerCharacter: 10,
} as const;
