import { maxReplicas } from '../kube/objects/autoscalers.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { didYouMean, isDnsLabel, statefulSetNameProblem } from '../kube/objects/names.ts';
import { claimsOf, containersOf, volumesNaming } from '../kube/objects/pods.ts';
import { serviceSelects } from '../kube/objects/selectors.ts';
import type { Service } from '../kube/objects/types.ts';
import { isShared } from '../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import type { Conversion, ConversionInput, ConversionOptions } from './types.ts';

const POD_IDENTITY = /^metadata\.(name|uid|labels\['pod-template-hash'\])$/;

/** What can be judged from the manifests alone, so that `migrate` and `convert` agree. */
export type ConversionCase = ConversionInput & Omit<Conversion, 'findings'> & { options: ConversionOptions };

function claimsPresent({ deployment, claims, options }: ConversionCase): Finding[] {
  const named = claimsOf(deployment.spec.template.spec);
  if (named.length === 0) {
    const message = 'Its pod mounts no PersistentVolumeClaim, so there is no data to carry over.';
    return [error('no-claims', kindName(deployment), message, 'Leave it as a Deployment.')];
  }
  const { namespace } = deployment.metadata;
  const where = namespace ? ` in the namespace ${namespace}` : '';
  return named
    .filter((name) => !claims.some(({ claim }) => claim.metadata.name === name))
    .filter((name) => options.claims !== 'keep' && !options.keepClaims?.includes(name))
    .map((name) =>
      error(
        'claim-missing',
        `pvc/${name}`,
        `${kindName(deployment)} mounts this claim, and it was not found${where}.`,
        'Add the claim, or correct claimName in the Deployment.',
      ),
    );
}

function optionsApply({ deployment, claims, options }: ConversionCase): Finding[] {
  const { spec } = deployment.spec.template;
  const named = claimsOf(spec);
  const templated = claims.filter(({ template }) => template).map(({ claim }) => claim.metadata.name);
  const volumes = (spec.volumes ?? [])
    .filter((volume) => templated.includes(volume.persistentVolumeClaim?.claimName ?? ''))
    .map(({ name }) => name);
  const unknown = (flag: string, name: string, what: string, known: string[]): Finding =>
    error(
      'option-unmatched',
      kindName(deployment),
      `${flag} names ${name}, which is not ${what}.`,
      didYouMean(name, known) ?? `Name one of: ${known.join(', ') || '(there is none)'}.`,
    );
  return [
    ...(options.keepClaims ?? [])
      .filter((name) => !named.includes(name))
      .map((name) => unknown('--keep-claim', name, 'a claim that its pod mounts', named)),
    ...Object.keys(options.templates ?? {})
      .filter((name) => !volumes.includes(name))
      .map((name) => unknown('--template', name, 'the volume of a claim that is renamed', volumes)),
  ];
}

function namesValid({ statefulSet, service, claims }: ConversionCase): Finding[] {
  const findings: Finding[] = [];
  const problem = statefulSetNameProblem(statefulSet.metadata.name);
  if (problem) {
    findings.push(
      error('name-invalid', kindName(statefulSet), `The name ${problem}.`, 'Choose another with --name.'),
    );
  }
  if (service && !problem && !(isDnsLabel(service.metadata.name) && /^[a-z]/.test(service.metadata.name))) {
    const message =
      "A Service's name starts with a letter and has at most 63 lower-case letters, digits and hyphens.";
    findings.push(error('name-invalid', kindName(service), message, 'Choose another with --service.'));
  }
  const taken = new Set(statefulSet.spec.template.spec.volumes?.map(({ name }) => name));
  for (const { claim, template } of claims) {
    if (template === undefined) continue;
    if (!isDnsLabel(template) || taken.has(template)) {
      const why = taken.has(template) ? 'another volume of the pod has it' : 'it is not a valid volume name';
      const message = `Its template cannot be named ${template}: ${why}.`;
      findings.push(
        error('name-invalid', kindName(claim), message, 'Choose another with --template VOLUME=NAME.'),
      );
    }
    taken.add(template);
  }
  return findings;
}

function noSilentlyEmptyReplica({ statefulSet, claims, autoscalers, options }: ConversionCase): Finding[] {
  const replicas = statefulSet.spec.replicas ?? 1;
  const scaler = autoscalers.find((autoscaler) => maxReplicas(autoscaler) > 1);
  if (replicas <= 1 && !scaler) return [];
  const many = replicas > 1 ? `${replicas} replicas` : `The replicas that ${kindName(scaler!)} adds`;
  return claims.flatMap(({ claim, template }) => {
    if (template === undefined) {
      const message = `${many} go on sharing this single-node claim, so they only run on one node.`;
      return isShared(claim)
        ? []
        : [
            warning(
              'replicas-share-claim',
              kindName(claim),
              message,
              'Run one replica, or use a ReadWriteMany class.',
            ),
          ];
    }
    if (!options.otherReplicas) {
      const message = `${many} would each get a claim of their own, and only the first would have the data.`;
      const fix = shell`Go on sharing it with --keep-claim ${claim.metadata.name}, or say what the others get with --other-replicas empty|clone.`;
      return [error('several-replicas', kindName(claim), message, fix)];
    }
    const mapping =
      options.otherReplicas === 'clone' && replicas > 1
        ? 'The others start with a clone, which its driver must support, and any added later starts empty.'
        : 'Every other starts with an empty volume.';
    const fix = shell`If they must all see the same files, pass --keep-claim ${claim.metadata.name} instead.`;
    return [
      warning('other-replicas', kindName(claim), `The first replica gets this volume. ${mapping}`, fix),
    ];
  });
}

function hostnameOverwritten({ deployment, statefulSet }: ConversionCase): Finding[] {
  const { hostname, subdomain } = deployment.spec.template.spec;
  if (!hostname && !subdomain) return [];
  const message = `The pod's hostname, now ${[hostname ?? '*', subdomain].filter(Boolean).join('.')}, becomes ${statefulSet.metadata.name}-0. Some programs key their data on it.`;
  return [warning('hostname', kindName(deployment), message, 'Make sure that the application does not.')];
}

function volumesTranslate({ deployment, claims }: ConversionCase): Finding[] {
  const { spec } = deployment.spec.template;
  const devices = containersOf(spec).flatMap(({ volumeDevices }) => volumeDevices ?? []);
  return claims.flatMap(({ claim, template }) => {
    if (template === undefined) return [];
    const volumes = volumesNaming(spec, claim);
    const readOnly = volumes.filter((volume) => volume.persistentVolumeClaim?.readOnly);
    const findings: Finding[] = [];
    if (volumes.length > 1) {
      const names = volumes.map(({ name }) => name).join(' and ');
      findings.push(
        info('claim-mounted-twice', kindName(claim), `Volumes ${names} become one, ${template}.`),
      );
    }
    if (readOnly.some(({ name }) => devices.some((device) => device.name === name))) {
      const message = 'It is a read-only block device, and a claim template would make it writable.';
      findings.push(
        error('read-only-volume', kindName(claim), message, shell`Pass --keep-claim ${claim.metadata.name}.`),
      );
    } else if (readOnly.length > 0) {
      findings.push(
        info('read-only-volume', kindName(claim), 'Its readOnly moves from the volume to the mounts.'),
      );
    }
    return findings;
  });
}

function blockDevices({ claims }: ConversionCase): Finding[] {
  return claims
    .filter(({ claim }) => claim.spec.volumeMode === 'Block')
    .map(({ claim }) =>
      info('block-volume', kindName(claim), 'It is a raw block device, and stays one. Nothing formats it.'),
    );
}

/** A fixed subPath carries over with the pod template. One made from the pod's identity names another folder. */
function subPathsStay({ deployment }: ConversionCase): Finding[] {
  const { spec } = deployment.spec.template;
  return containersOf(spec).flatMap(({ env, volumeMounts }) => {
    const ownVariables = (env ?? [])
      .filter(({ valueFrom }) => POD_IDENTITY.test(valueFrom?.fieldRef?.fieldPath ?? ''))
      .map(({ name }) => `$(${name})`);
    return (volumeMounts ?? []).flatMap(({ name, mountPath, subPathExpr }) => {
      const claim = spec.volumes?.find((volume) => volume.name === name)?.persistentVolumeClaim?.claimName;
      if (!claim || !ownVariables.some((variable) => subPathExpr?.includes(variable))) return [];
      const message = `${mountPath} is its folder ${subPathExpr}, which depends on the pod. The new pod gets an empty one; the old files stay on the volume.`;
      const fix = "If it needs them, set a fixed subPath to the old pod's folder first.";
      return warning('sub-path', `pvc/${claim}`, message, fix);
    });
  });
}

/** `selector` is the merge patch that mends the Service's own. */
export function selectsOnHash(service: Service, selector: Record<string, string | null>): Finding {
  const message = "It selects on pod-template-hash, which a StatefulSet's pod does not have.";
  const fix = shell`kubectl patch ${kubectlArgs(service)} -p ${JSON.stringify({ spec: { selector } })}`;
  return error('service-selects-hash', kindName(service), message, fix);
}

function servicesFollow({ deployment, statefulSet, services }: ConversionCase): Finding[] {
  const before = deployment.spec.template.metadata?.labels;
  const after = statefulSet.spec.template.metadata?.labels;
  const findingFor = (service: Service): Finding[] => {
    const hash = service.spec.selector?.['pod-template-hash'];
    const others = Object.keys(service.spec.selector ?? {}).length > 1;
    if (hash && others && serviceSelects(service, { ...before, 'pod-template-hash': hash })) {
      return [selectsOnHash(service, { 'pod-template-hash': null })];
    }
    if (serviceSelects(service, before) && !serviceSelects(service, after)) {
      const message =
        'It selects the old pod but not the new one, so it gets no traffic until it is updated.';
      return [
        warning(
          'service-loses-pod',
          kindName(service),
          message,
          'Update its selector right after the migration.',
        ),
      ];
    }
    if (service.metadata.name === statefulSet.spec.serviceName && service.spec.clusterIP !== 'None') {
      return [
        info(
          'service-not-headless',
          kindName(service),
          'It is not headless, so the pod gets no DNS name of its own.',
        ),
      ];
    }
    return [];
  };
  return services.flatMap(findingFor);
}

export function checkConversion(conversion: ConversionCase): Finding[] {
  return [
    claimsPresent,
    optionsApply,
    namesValid,
    noSilentlyEmptyReplica,
    hostnameOverwritten,
    volumesTranslate,
    blockDevices,
    subPathsStay,
    servicesFollow,
  ].flatMap((check) => check(conversion));
}
