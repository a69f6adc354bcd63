{{- /* The stage and the tripwire: the same objects, but only the stage can reach the key. */ -}}
{{- $values := .Values }}
{{- $usesSecret := include "spanmask.usesSecret" . }}
{{- if regexMatch `"(key_)?password":([^"n]|"[^$]|"[$][^{])` (toJson $values.config) }}
{{- fail "config goes into a ConfigMap: write each password as ${NAME}, and give NAME under env" }}
{{- end }}
{{- range $component := ternary (list "stage" "tripwire") (list "stage") $values.tripwire.enabled }}
{{- $isStage := eq $component "stage" }}
{{- $own := ternary $values $values.tripwire $isStage }}
{{- $name := print (include "spanmask.name" $) (ternary "" "-tripwire" $isStage) }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "spanmask.labels" $) $component }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "spanmask.selector" $) $component }}
{{- $mountsKey := and $isStage $usesSecret }}

{{- $ports := dict "metrics" (dict "host" "0.0.0.0" "port" 9464) "tripwire" (dict "metrics_port" 9465) }}
{{- $config := mergeOverwrite (deepCopy $values.config) $ports }}
{{- if not $isStage }}{{ $config = omit $config "key" }}{{ end }}
{{- $files := merge (dict "spanmask.yaml" (toYaml $config)) $values.files }}

{{- $env := dict }}
{{- range concat $values.env (ternary $values.key.env $values.tripwire.env $isStage) }}
{{- $_ := set $env .name . }}
{{- end }}
{{- if $mountsKey }}
{{- $_ := set $env "SPANMASK_KEY_FILE" (dict "name" "SPANMASK_KEY_FILE" "value" (print "/etc/spanmask-key/" $values.key.secretKey)) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  {{- if $isStage }}
  annotations: {{- toYaml $values.serviceAccount.annotations | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ and $isStage $values.serviceAccount.automountToken }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data: {{- toYaml $files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- $selector | nindent 4 }}
  ports:
    - name: metrics
      port: {{ ternary 9464 9465 $isStage }}
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not (and $isStage $values.keda.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
        {{- with $values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ toYaml $files | sha256sum | quote }}
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "spanmask.gracePeriod" $ }}
      {{- with pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $component }}
          image: "{{ $values.image.repository }}:{{ $values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: [{{ ternary "run" "tripwire" $isStage }}, -c, /etc/spanmask/spanmask.yaml]
          env:
            {{- range $env }}
            - {{ toJson . }}
            {{- else }} []
            {{- end }}
          envFrom: {{- toYaml $values.envFrom | nindent 12 }}
          ports:
            - name: metrics
              containerPort: {{ ternary 9464 9465 $isStage }}
          # Five minutes to load the model and join the group.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spanmask, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $mountsKey }}
            - {name: key, mountPath: /etc/spanmask-key, readOnly: true}
            {{- end }}
            {{- with $values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- if $mountsKey }}
        - name: key
          secret:
            secretName: {{ $values.key.existingSecret | quote }}
            defaultMode: 288  # 0440
        {{- end }}
        {{- with $values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
