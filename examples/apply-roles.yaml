# What the Job of apply-job.yaml needs for a saved move or resize: see docs/guides/saved-plans.md.
apiVersion: v1
kind: Namespace
metadata:
  name: storage-apply
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: storage-apply, namespace: storage-apply }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: storage-apply }
rules:
  - { apiGroups: [''], resources: [persistentvolumes], verbs: [get, list, watch, patch] }
  - { apiGroups: [''], resources: [nodes], verbs: [list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers, csinodes], verbs: [list] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattributesclasses], verbs: [list] }
  # A modify that restarts pods also needs create and delete on persistentvolumes.
  # To know that this is the plan's cluster.
  - { apiGroups: [''], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
  # Only for a plan with -A; pods only if it also has --from-node, --zone or --node.
  - { apiGroups: [''], resources: [persistentvolumeclaims, configmaps, pods], verbs: [list] }
  - { apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: storage-apply }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: storage-apply }
subjects: [{ kind: ServiceAccount, name: storage-apply, namespace: storage-apply }]
---
# Bind this with a RoleBinding, in each namespace that the plan has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: storage-apply-workloads }
rules:
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [apps], resources: [replicasets], verbs: [list, watch] }
  - {
      apiGroups: [''],
      resources: [persistentvolumeclaims, pods],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
  - { apiGroups: [''], resources: [resourcequotas], verbs: [list, watch] }
  - { apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch] }
  - { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
  # The journal, and the key of a copy over the network.
  - { apiGroups: [''], resources: [configmaps], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [''], resources: [secrets], verbs: [get, list, create, delete] }
  # For the checks, and to explain a failure.
  - { apiGroups: [''], resources: [services, serviceaccounts, limitranges, events], verbs: [list] }
  - { apiGroups: [''], resources: [pods/log, namespaces], verbs: [get] }
  - { apiGroups: [apps], resources: [daemonsets], verbs: [list] }
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list] }
  - { apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list] }
  - { apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list] }
  - { apiGroups: [volsync.backube], resources: [replicationsources, replicationdestinations], verbs: [list] }
  - { apiGroups: [k8up.io], resources: [schedules, prebackuppods], verbs: [list] }
  - { apiGroups: [gemini.fairwinds.com], resources: [snapshotgroups], verbs: [list] }
  - { apiGroups: [stash.appscode.com], resources: [backupconfigurations], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
