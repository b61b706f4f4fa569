import { parseAllDocuments, stringify } from 'yaml';

export function objectsOf(text) {
  return parseAllDocuments(text).map((document) => document.toJS());
}

export function toYaml(objects) {
  return objects.map((object) => stringify(object)).join('---\n');
}
