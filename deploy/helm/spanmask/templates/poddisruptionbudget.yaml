{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "spanmask.name" . }}
  labels: {{- include "spanmask.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "spanmask.selector" . | nindent 6 }}
      app.kubernetes.io/component: stage
{{- end }}
