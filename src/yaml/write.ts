import { Document, visit } from 'yaml';
import { unicodeEscape } from '../lib/json.ts';
import { plainValue } from './scalars.ts';

/** YAML 1.1 reads these characters as line ends, or forbids them. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function escaped(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

/** JSON that every YAML parser also reads correctly. */
export function toJson(value: unknown, indent = ''): string {
  return escaped(JSON.stringify(value, null, indent));
}

function needsQuotes(text: string): boolean {
  return (
    plainValue(text) !== text ||
    ['<<', '='].includes(text) ||
    text.search(UNPRINTABLE) >= 0 ||
    /^\s|\t/.test(text)
  );
}

/** One document, with no anchors, that YAML 1.1 and 1.2 read alike. */
export function toYaml(value: unknown, { indentSeq = false, blockQuote = true } = {}): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && needsQuotes(scalar.value)) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return escaped(document.toString({ indentSeq, blockQuote, lineWidth: 0, doubleQuotedAsJSON: true }));
}
