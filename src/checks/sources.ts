import { error, info, warning, type Finding } from '../model/findings.ts';
import { parseJson, valueAt } from '../model/json.ts';
import { address, spell } from '../model/kinds.ts';
import { LAST_APPLIED, nameSource } from '../model/marks.ts';
import type { Volume } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import { policyOf } from '../model/volumes.ts';
import type { Migration } from '../plans/migration-steps.ts';

const SOURCE_MANAGER = /^(helm|helm-controller|kustomize-controller|argocd.*)$/;

function sourceSetsClaimRef({ metadata }: Volume): boolean {
  const applied = valueAt(parseJson(metadata.annotations?.[LAST_APPLIED]), ['spec', 'claimRef']);
  const managed = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) =>
      SOURCE_MANAGER.test(manager ?? '') && valueAt(fieldsV1, ['f:spec', 'f:claimRef']),
  );
  return Boolean(applied) || managed === true;
}

/** A volume that is itself in a chart or in Git gets its old fields back with the next sync. */
export function volumeInSource(snapshot: Snapshot, volume: Volume, rebound: boolean): Finding[] {
  const source = allSourcesOf(snapshot, volume).at(-1);
  if (!source) return [];
  const findings: Finding[] = [];
  if (rebound && sourceSetsClaimRef(volume)) {
    const message = `${nameSource(source)} sets its claimRef. A sync would put the old name back, and release the volume under the running pod.`;
    findings.push(
      error('volume-in-source', spell(volume), message, 'Keep the claim as it is (migrate --claims keep).'),
    );
  }
  if (policyOf(volume) !== 'Retain') {
    const message = `${nameSource(source)} sets it to ${policyOf(volume)}, so Retain lasts only until the next sync or upgrade.`;
    findings.push(
      warning(
        'volume-in-source',
        spell(volume),
        message,
        'Commit persistentVolumeReclaimPolicy: Retain for it.',
      ),
    );
  }
  return findings;
}

/** What a Deployment's chart or repository will do next, and what it must have. */
export function sourceMustFollow(_: Snapshot, migration: Migration): Finding[] {
  const { sources, deployment, statefulSet, moves, request } = migration;
  const source = sources.at(-1);
  if (!source) return [];
  const isChart = sources.some(({ kind }) => kind === 'Helm');
  const lost = moves.some(({ successor }) => successor) ? ', with its claim Lost,' : '';
  const parked = `${nameSource(source)} would put it back, so it stays parked${lost} and shows as unhealthy until the ${isChart ? 'chart' : 'repository'} has the StatefulSet.`;
  if (request.fromManifests) return [info('source-owned', spell(deployment), parked)];
  const templates = moves.flatMap(({ template }) => template ?? []).join(', ') || 'none';
  const fields = `name ${statefulSet.metadata.name}, serviceName ${statefulSet.spec.serviceName}, the same selector and claim templates (${templates})`;
  const next = `The next ${isChart ? 'upgrade' : 'sync'} starts no old pod, and adopts the StatefulSet only with ${fields}.`;
  const render = isChart
    ? 'helm template …'
    : shell`kubectl storage convert -f DIR --deployment ${deployment.metadata.name}`;
  const migrate = shell`kubectl storage migrate ${address(deployment)} --to - --yes`;
  const fix = ['For an exact match, migrate to what the new version renders:', `${render} | ${migrate}`];
  return [warning('source-owned', spell(deployment), `${parked} ${next}`, fix)];
}
