{{- include "gitops-runtime.completeValues" . }}
{{- include "gitops-runtime.check" . }}
{{- if include "gitops-runtime.forHost" . }}
{{- $operator := .Values.operator }}
{{- $settings := include "gitops-runtime.settings" . | fromJson }}

{{- $env := list }}
{{- if $operator.debug }}
{{- /* mirrord hands a laptop the pod's variables, but not its arguments. */}}
{{- range $flag, $value := $settings }}
{{- $variable := dict "name" ($flag | upper | replace "-" "_") }}
{{- /* The server would drop an empty value, and then differ from what was rendered. */}}
{{- if $value }}
{{- $_ := set $variable "value" $value }}
{{- end }}
{{- $env = append $env $variable }}
{{- end }}
{{- else }}
{{- /* A process that finds this, and not the arguments, refuses to start. */}}
{{- $env = list (dict "name" "GITOPS_RUNTIME_SETTINGS_IN_ARGS" "value" "true") }}
{{- end }}

{{- $volumes := list }}
{{- $mounts := list }}
{{- range $name, $secret := dict "milo" .Values.milo.kubeconfigSecret.name "webhook" (include "gitops-runtime.mountedCertificate" .) }}
{{- if $secret }}
{{- /* No subPath, which never refreshes; and under /var/run/secrets, which mirrord reads from the pod. */}}
{{- $volumes = append $volumes (dict "name" (print $name "-credentials") "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" (print $name "-credentials") "mountPath" (print "/var/run/secrets/gitops-runtime/" $name) "readOnly" true) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "gitops-runtime.metadata" (dict "root" . "labels" $operator.labels "annotations" $operator.annotations) }}
spec:
  replicas: {{ include "gitops-runtime.replicas" . }}
  {{- if and .Values.webhook.enabled .Values.webhook.drainSeconds }}
  minReadySeconds: {{ int .Values.webhook.drainSeconds }}
  {{- end }}
  strategy:
    {{- if .Values.leaderElection.enabled }}
    type: RollingUpdate
    # On the host's network a second pod would want the same ports.
    rollingUpdate:
      maxSurge: {{ ternary 0 1 $operator.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 $operator.hostNetwork }}
    {{- else }}
    # With no Lease, only this keeps a new pod from reconciling beside a terminating one.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "gitops-runtime.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gitops-runtime.labels" (list . $operator.podLabels) | nindent 8 }}
      {{- with $operator.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gitops-runtime.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      # Flags read variables, and a Service could make one such as WEBHOOK_SERVICE.
      enableServiceLinks: false
      {{- if $operator.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field, $value := dict
        "affinity" $operator.affinity
        "imagePullSecrets" .Values.image.pullSecrets
        "nodeSelector" $operator.nodeSelector
        "priorityClassName" $operator.priorityClassName
        "securityContext" $operator.podSecurityContext
        "tolerations" $operator.tolerations
        "topologySpreadConstraints" $operator.topologySpreadConstraints
        "volumes" (concat $volumes $operator.extraVolumes) }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "gitops-runtime.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ printf "--debug=%t" $operator.debug | quote }}
            {{- range $flag, $value := $settings }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
          ports:
            - name: health
              containerPort: {{ int .Values.health.port }}
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ int .Values.metrics.port }}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - name: webhook
              containerPort: {{ int .Values.webhook.port }}
            {{- end }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          {{- if not $operator.debug }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          {{- end }}
          {{- if and .Values.webhook.enabled .Values.webhook.drainSeconds }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ int .Values.webhook.drainSeconds }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field, $value := dict
            "env" (concat $env $operator.extraEnv)
            "resources" $operator.resources
            "securityContext" $operator.securityContext
            "volumeMounts" (concat $mounts $operator.extraVolumeMounts) }}
          {{- if $value }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}
