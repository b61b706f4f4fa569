import { maxReplicas } from '../../kube/objects/autoscalers.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { didYouMean, isDnsLabel, statefulSetNameProblem } from '../../kube/objects/names.ts';
import { claimsOf, containersOf, volumesNaming } from '../../kube/objects/pods.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import { claimTemplateNamed } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, PodSpec, Service } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { shell, mentioning } from '../../lib/shell.ts';
import { annotationsLeftOut } from '../checks/provisioning.ts';
import { provisioningAnnotations } from '../../storage/manifests/claims.ts';
import { renamedClaims, type Conversion, type ConversionInput, type ConversionOptions } from './types.ts';

const POD_IDENTITY = /^metadata\.(name|uid|labels\['pod-template-hash'\])$/;

/** The input of the checks. It comes from manifests alone, so that `migrate` and `convert` agree. */
type ConversionCase = ConversionInput & Omit<Conversion, 'findings'> & { options: ConversionOptions };

function claimsPresent({ deployment, claims, options }: ConversionCase): Finding[] {
  const named = claimsOf(deployment.spec.template.spec);
  if (named.length === 0) {
    const message = 'Its pod mounts no PersistentVolumeClaim, so there is no data to carry over.';
    return [error('no-claims', kindName(deployment), message, 'Leave it as a Deployment.')];
  }
  const { namespace } = deployment.metadata;
  const message = `${kindName(deployment)} mounts this claim, and it was not found${namespace ? ` in the namespace ${namespace}` : ''}.`;
  const fix = 'Add the claim, or correct claimName in the Deployment.';
  return named
    .filter((name) => !claims.some(({ claim }) => claim.metadata.name === name))
    .filter((name) => options.claims !== 'keep' && !options.keepClaims?.includes(name))
    .map((name) => error('claim-missing', `pvc/${name}`, message, fix));
}

function optionsApply({ deployment, claims, options }: ConversionCase): Finding[] {
  const { spec } = deployment.spec.template;
  const named = claimsOf(spec);
  const templated = claims.filter(({ template }) => template).map(({ claim }) => claim.metadata.name);
  const volumes = (spec.volumes ?? [])
    .filter((volume) => templated.includes(volume.persistentVolumeClaim?.claimName ?? ''))
    .map(({ name }) => name);
  const unmatched = (flag: string, given: string[], what: string, known: string[]): Finding[] =>
    given.flatMap((name) => {
      if (known.includes(name)) return [];
      const fix = didYouMean(name, known) ?? `Name one of: ${known.join(', ') || '(there is none)'}.`;
      return error(
        'option-unmatched',
        kindName(deployment),
        `${flag} names ${name}, which is not ${what}.`,
        fix,
      );
    });
  const templates = Object.keys(options.templates ?? {});
  return [
    ...unmatched('--keep-claim', options.keepClaims ?? [], 'a claim that its pod mounts', named),
    ...unmatched('--template', templates, 'the volume of a claim that is renamed', volumes),
  ];
}

function namesValid({ statefulSet, service, claims }: ConversionCase): Finding[] {
  const findings: Finding[] = [];
  const invalid = (object: KubeObject, message: string, flag: string): void => {
    findings.push(error('name-invalid', kindName(object), message, `Choose another with ${flag}.`));
  };
  const problem = statefulSetNameProblem(statefulSet.metadata.name);
  if (problem) invalid(statefulSet, `The name ${problem}.`, '--name');
  else if (service && !(isDnsLabel(service.metadata.name) && /^[a-z]/.test(service.metadata.name))) {
    const message =
      "A Service's name starts with a letter and has at most 63 lower-case letters, digits and hyphens.";
    invalid(service, message, '--service');
  }
  const taken = new Set(statefulSet.spec.template.spec.volumes?.map(({ name }) => name));
  for (const { claim, template } of renamedClaims(claims)) {
    if (!isDnsLabel(template) || taken.has(template)) {
      const why = taken.has(template) ? 'another volume of the pod has it' : 'it is not a valid volume name';
      invalid(claim, `Its template cannot be named ${template}: ${why}.`, '--template VOLUME=NAME');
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
      const fix = 'Run one replica, or use a ReadWriteMany class.';
      return isShared(claim) ? [] : warning('replicas-share-claim', kindName(claim), message, fix);
    }
    if (!options.otherReplicas) {
      const message = `${many} would each get a claim of their own, and only the first would have the data.`;
      const fix = mentioning`To keep sharing the claim, pass --keep-claim ${claim.metadata.name}. Or choose what the other replicas start with: --other-replicas empty|clone.`;
      return error('several-replicas', kindName(claim), message, fix);
    }
    const source = claimTemplateNamed(statefulSet, template)?.spec?.dataSourceRef;
    const fresh = source ? `a volume filled from ${kindName(source)}` : 'an empty volume';
    const mapping =
      options.otherReplicas === 'clone' && replicas > 1
        ? `The others start with a clone, which the storage driver must support. A replica added later starts with ${fresh}.`
        : `Every other replica starts with ${fresh}.`;
    const fix = mentioning`If they must all see the same files, pass --keep-claim ${claim.metadata.name} instead.`;
    return warning('other-replicas', kindName(claim), `The first replica gets this volume. ${mapping}`, fix);
  });
}

function hostnameOverwritten({ deployment, statefulSet }: ConversionCase): Finding[] {
  const { hostname, subdomain } = deployment.spec.template.spec;
  if (!hostname && !subdomain) return [];
  const message = `The pod's hostname, now ${[hostname ?? '*', subdomain].filter(Boolean).join('.')}, becomes ${statefulSet.metadata.name}-0. Some programs key their data on it.`;
  return [
    warning('hostname', kindName(deployment), message, 'Check that the application does not depend on it.'),
  ];
}

function volumesTranslate({ deployment, claims }: ConversionCase): Finding[] {
  const { spec } = deployment.spec.template;
  const devices = containersOf(spec).flatMap(({ volumeDevices }) => volumeDevices ?? []);
  return renamedClaims(claims).flatMap(({ claim, template }) => {
    const object = kindName(claim);
    const volumes = volumesNaming(spec, claim);
    const readOnly = volumes.filter((volume) => volume.persistentVolumeClaim?.readOnly);
    const findings: Finding[] = [];
    if (volumes.length > 1) {
      const names = volumes.map(({ name }) => name).join(' and ');
      findings.push(info('claim-mounted-twice', object, `Volumes ${names} become one, ${template}.`));
    }
    if (readOnly.some(({ name }) => devices.some((device) => device.name === name))) {
      const message = 'It is a read-only block device, and a claim template would make it writable.';
      const fix = mentioning`Pass --keep-claim ${claim.metadata.name}.`;
      findings.push(error('read-only-volume', object, message, fix));
    } else if (readOnly.length > 0) {
      findings.push(info('read-only-volume', object, 'Its readOnly moves from the volume to the mounts.'));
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

/** A subPathExpr built from the pod's name, uid or hash points to a different folder in the new pod. */
export function subPathsOnIdentity(spec: PodSpec, fields = POD_IDENTITY): Finding[] {
  return containersOf(spec).flatMap(({ env, volumeMounts }) => {
    const ownVariables = (env ?? [])
      .filter(({ valueFrom }) => fields.test(valueFrom?.fieldRef?.fieldPath ?? ''))
      .map(({ name }) => `$(${name})`);
    return (volumeMounts ?? []).flatMap(({ name, mountPath, subPathExpr }) => {
      const claim = spec.volumes?.find((volume) => volume.name === name)?.persistentVolumeClaim?.claimName;
      if (!claim || !ownVariables.some((variable) => subPathExpr?.includes(variable))) return [];
      const message = `${mountPath} mounts its folder ${subPathExpr}, whose name depends on the pod. The new pod gets an empty folder; the old files stay on the volume.`;
      const fix = "If the new pod needs those files, set a fixed subPath to the old pod's folder first.";
      return warning('sub-path', `pvc/${claim}`, message, fix);
    });
  });
}

function subPathsStay({ deployment }: ConversionCase): Finding[] {
  return subPathsOnIdentity(deployment.spec.template.spec);
}

export function losesPod(service: Service): Finding {
  const message = 'It selects the old pod but not the new one, so it gets no traffic until it is updated.';
  return warning(
    'service-loses-pod',
    kindName(service),
    message,
    'Update its selector right after the migration.',
  );
}

/** `selector` is the merge patch that corrects the Service's selector. */
export function selectsOnHash(service: Service, selector: Record<string, string | null>): Finding {
  const message = "It selects on pod-template-hash, which a StatefulSet's pod does not have.";
  const fix = shell`kubectl patch ${kubectlArgs(service)} -p ${JSON.stringify({ spec: { selector } })}`;
  return error('service-selects-hash', kindName(service), message, fix);
}

function servicesFollow({ deployment, statefulSet, services }: ConversionCase): Finding[] {
  const before = deployment.spec.template.metadata?.labels;
  const after = statefulSet.spec.template.metadata?.labels;
  return services.flatMap((service) => {
    const hash = service.spec.selector?.['pod-template-hash'];
    const others = Object.keys(service.spec.selector ?? {}).length > 1;
    if (hash && others && serviceSelects(service, { ...before, 'pod-template-hash': hash })) {
      return selectsOnHash(service, { 'pod-template-hash': null });
    }
    if (serviceSelects(service, before) && !serviceSelects(service, after)) return losesPod(service);
    if (service.metadata.name === statefulSet.spec.serviceName && service.spec.clusterIP !== 'None') {
      const message = 'It is not headless, so the pod gets no DNS name of its own.';
      return info('service-not-headless', kindName(service), message);
    }
    return [];
  });
}

function templatesGetOwnVolumes({ claims, statefulSet }: ConversionCase): Finding[] {
  return claims.flatMap(({ claim, template }) => {
    const made = claimTemplateNamed(statefulSet, template);
    const isLeftOut =
      made && !provisioningAnnotations(claim).some((key) => made.metadata?.annotations?.[key]);
    return isLeftOut ? annotationsLeftOut(claim, `The claim template ${template}`) : [];
  });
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
    templatesGetOwnVolumes,
    servicesFollow,
  ].flatMap((check) => check(conversion));
}
