apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec:
  {{- with .Values.volume }}
  storageClassName: {{ .name }}
  {{- end }}
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
