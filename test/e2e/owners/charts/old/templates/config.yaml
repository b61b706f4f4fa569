{{- if .Values.configured }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  FORMAT: "1"
  LEGACY: "yes"
{{- end }}
