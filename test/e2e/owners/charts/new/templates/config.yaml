{{- if .Values.configured }}
{{- range list "ConfigMap" "Secret" "ServiceAccount" }}
---
apiVersion: v1
kind: {{ . }}
metadata:
  name: {{ $.Release.Name }}
{{- end }}
{{- end }}
