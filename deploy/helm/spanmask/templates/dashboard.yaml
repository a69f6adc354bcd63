{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "spanmask.name" . }}-dashboard
  labels:
    {{- include "spanmask.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  spanmask.json: |
    {{- .Files.Get "files/spanmask.json" | trim | nindent 4 }}
{{- end }}
