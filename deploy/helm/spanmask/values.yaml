image:
  # No image is published: build deploy/Dockerfile and push it to your own registry.
  repository: spanmask
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# spanmask.yaml, as docs/configuration.md describes it. The chart sets `metrics` and the tripwire's port.
# Write a password as ${NAME}, and give NAME under `env` or `envFrom`.
config:
  kafka:
    brokers: kafka:9092
  group: spanmask
  workers: 1
  limits:
    drain: 20s  # the pod's grace period is 25 seconds longer
  routes:
    - name: traces
      from: otlp_spans
      to: masked_spans

# More files to put beside spanmask.yaml, by name: a policy, a CA certificate, an Avro schema.
files: {}

# The chart never holds the key. Unless `config.key` names a KMS, it mounts a Secret of yours at
# /etc/spanmask-key, where a keyring can name each of its files.
key:
  existingSecret: spanmask-key
  secretKey: key
  env: []  # for the stage only, such as a KMS token: the tripwire must not reach the key

# For both the stage and the tripwire.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

replicas: 2  # more than the raw topics have partitions adds nothing

# One core for the main process and one for each worker.
resources:
  requests: {cpu: "2", memory: 1Gi}
  limits: {memory: 2Gi}

# The stage's. The tripwire has one of its own, with no annotations.
serviceAccount:
  annotations: {}  # such as eks.amazonaws.com/role-arn
  automountToken: false

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

tripwire:
  enabled: true
  replicas: 1
  env: []  # overrides `env`, so that its Kafka user need not read the raw topics
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Scale on the consumer group's lag. Needs KEDA.
keda:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  lagThreshold: 1000  # records behind, for each replica
  authenticationRef: ""  # a TriggerAuthentication of yours, if Kafka needs TLS or SASL
  metadata: {}  # more settings of the Kafka trigger, or other values for the chart's
