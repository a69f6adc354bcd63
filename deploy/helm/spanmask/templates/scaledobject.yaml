{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $kafka := .Values.config.kafka }}
{{- if lt (int $keda.minReplicas) 1 }}
{{- fail "keda.minReplicas must be 1 or more: with no replica, nothing reports lag" }}
{{- end }}
{{- if and (or $kafka.sasl $kafka.tls) (not $keda.authenticationRef) (not $keda.metadata.tls) }}
{{- fail "Kafka needs TLS or SASL: name a TriggerAuthentication in keda.authenticationRef" }}
{{- end }}
{{- /* With no topic named, KEDA reads the lag of every topic that the group has offsets for. */}}
{{- $metadata := dict
  "bootstrapServers" (join "," $kafka.brokers)
  "consumerGroup" .Values.config.group
  "lagThreshold" (int $keda.lagThreshold)
  "offsetResetPolicy" "earliest"
  "excludePersistentLag" true
}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "spanmask.name" . }}
  labels: {{- include "spanmask.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "spanmask.name" . }}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Every change is a rebalance, and a new replica starts with an empty cache.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        {{- range $name, $value := mergeOverwrite $metadata $keda.metadata }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
      {{- with $keda.authenticationRef }}
      authenticationRef:
        name: {{ . }}
      {{- end }}
{{- end }}
