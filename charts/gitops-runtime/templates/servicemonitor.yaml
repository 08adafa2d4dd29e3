{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.metrics.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "gitops-runtime.metadata" (dict "root" . "labels" .Values.metrics.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "gitops-runtime.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ .Values.metrics.serviceMonitor.interval }}
{{- end }}
