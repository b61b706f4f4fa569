import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { deleteJournalOrFail } from '../../engine/journal/delete.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { EXIT, Refusal } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { ORIGINAL_POLICY } from '../../storage/protection.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { confirm } from '../../workflow/operate.ts';
import { reviewRemovals } from '../../workflow/saved-plan/removals.ts';

/** Nothing in a damaged journal can be trusted, so its volumes are found by their stamps. */
export async function abandonDamaged(
  session: Session,
  configMap: ConfigMap,
  options: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const { name, namespace } = configMap.metadata;
  const listed = await ignoreStatus([403], cluster.list('PersistentVolume'));
  if (!listed)
    throw new Refusal(
      'The volumes of a damaged journal are found by listing persistentvolumes, which you may not do.',
    );
  const volumes = listed.filter((volume) =>
    stampsOn(volume).some(({ journal }) => journal === `${namespace}/${name}`),
  );
  const names = volumes.map(kindName).join(', ') || 'no volume';
  terminal.say(
    `The journal ${kindName(configMap)} is damaged. Abandoning deletes it, and sets ${names} to Retain.`,
  );
  await reviewRemovals(
    session,
    [configMap],
    options,
    volumes.map((volume) => `Set ${kindName(volume)} to Retain`),
  );
  if (!options.dryRun) {
    await confirm(session, 'Go ahead?', options);
    for (const volume of volumes.filter((one) => policyOf(one) !== 'Retain')) {
      const metadata = { uid: volume.metadata.uid, annotations: { [ORIGINAL_POLICY]: policyOf(volume) } };
      await cluster.patch(refOf(volume), { metadata, spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    }
    await deleteJournalOrFail(cluster, configMap);
  }
  const status = options.dryRun ? 'planned' : 'abandoned';
  const next = [
    'See how things stand, and follow "Without a journal" in docs/guides/safety.md:',
    shell`kubectl storage audit -n ${namespace ?? ''}`,
  ];
  const document = {
    context: cluster.context,
    status,
    operations: [{ namespace, journal: name, status, next }],
  };
  await terminal.result(document, (screen) => (options.dryRun ? [] : ['Abandoned.', ...screen.advice(next)]));
  return EXIT.done;
}
