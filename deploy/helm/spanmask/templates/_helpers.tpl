{{/* Short enough to take "-tripwire" within the 63 characters of a Service's name. */}}
{{- define "spanmask.name" -}}
{{- $name := ternary .Release.Name (printf "%s-spanmask" .Release.Name) (contains "spanmask" .Release.Name) -}}
{{- $name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "spanmask.selector" -}}
app.kubernetes.io/name: spanmask
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "spanmask.labels" -}}
{{ include "spanmask.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The drain, then time to commit and to leave the group. */}}
{{- define "spanmask.gracePeriod" -}}
{{- $drain := dig "limits" "drain" "20s" .Values.config | toString | lower | nospace -}}
{{- if not (regexMatch "^[0-9]+([.][0-9]+)?[smhd]$" $drain) -}}
{{- fail "config.limits.drain must be a duration with its unit, such as 20s or 2m" -}}
{{- end -}}
{{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400) (regexFind "[smhd]" $drain) -}}
{{- mulf (regexFind "[0-9.]+" $drain) $unit | ceil | add 25 -}}
{{- end }}

{{/* Not empty if a key is read from the Secret, rather than from a KMS or a variable. */}}
{{- define "spanmask.usesSecret" -}}
{{- $key := .Values.config.key | default dict -}}
{{- if not (kindIs "map" $key) -}}
{{- fail "config.key says where the key is. Put the key itself in a Secret, and name that in key.existingSecret" -}}
{{- end -}}
{{- range $key.keyring | default (list $key) -}}
{{- if not (or .vault .aws .env) -}}
{{- if $.Values.key.existingSecret -}}
yes
{{- else if not .file -}}
{{- fail "name a Secret in key.existingSecret, or a KMS in config.key" -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}
