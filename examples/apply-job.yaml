# Runs the plan in the ConfigMap storage-plan: see docs/guides/saved-plans.md.
apiVersion: batch/v1
kind: Job
metadata: { name: storage-apply, namespace: storage-apply }
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
      # A pod that was evicted or preempted does not count against the limit.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: 'True' }]
      # A failure or a refusal needs a person. Trying again could only add an outage.
      - action: FailJob
        onExitCodes: { operator: In, values: [1, 2, 3] }
  template:
    spec:
      serviceAccountName: storage-apply
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: apply
          # Your build of the Dockerfile.
          image: kubectl-storage:0.2.0
          # For a window, add its end, such as --until=2027-03-14T05:00:00Z.
          args: [apply, /plan/plan.yaml, --yes]
          resources:
            requests: { cpu: 200m, memory: 320Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: plan, mountPath: /plan, readOnly: true }]
      volumes: [{ name: plan, configMap: { name: storage-plan } }]
