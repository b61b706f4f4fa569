apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-pods
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/instance: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/instance: {{ .Release.Name }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-pods
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      {{- if .Values.configured }}
      serviceAccountName: {{ .Release.Name }}
      {{- end }}
      containers:
        - name: wiki
          image: {{ .Values.image }}
          {{- if .Values.configured }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}-settings
            - secretRef:
                name: {{ .Release.Name }}
          {{- end }}
          volumeMounts:
            - name: pages
              mountPath: /pages
  {{- if .Values.existingClaim }}
      volumes:
        - name: pages
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}
  {{- else }}
  volumeClaimTemplates:
    - metadata:
        name: pages
      spec:
        {{- with .Values.volume }}
        storageClassName: {{ .name }}
        {{- end }}
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
  {{- end }}
