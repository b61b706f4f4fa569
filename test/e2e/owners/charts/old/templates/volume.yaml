{{- with .Values.volume }}
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ .name }}
spec:
  storageClassName: {{ .name }}
  accessModes: [ReadWriteOnce]
  capacity:
    storage: 1Gi
  persistentVolumeReclaimPolicy: Retain
  hostPath:
    path: {{ .path }}
  {{- if .reserved }}
  claimRef:
    namespace: {{ $.Release.Namespace }}
    name: {{ $.Release.Name }}
  {{- end }}
{{- end }}
