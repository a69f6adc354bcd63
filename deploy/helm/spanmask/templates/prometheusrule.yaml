{{- if .Values.prometheusRule.enabled }}
{{- $name := include "spanmask.name" . }}
{{- /* Each metric is narrowed to this release, or a healthy release would hide an absent one. */}}
{{- $narrowed := printf `${0}{namespace="%s", job=~"%s(-tripwire)?"}` .Release.Namespace $name }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels:
    {{- include "spanmask.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yml" | fromYaml).groups }}
    - name: {{ .name }}
      rules:
        {{- range .rules }}
        {{- if or $.Values.tripwire.enabled (not (contains "spanmask_tripwire_" .expr)) }}
        {{- $_ := set . "expr" (regexReplaceAll "spanmask_[a-z_]+" .expr $narrowed) }}
        {{- toYaml (list .) | nindent 8 }}
        {{- end }}
        {{- end }}
    {{- end }}
{{- end }}
