{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.metrics.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "gitops-runtime.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.metrics.dashboard.labels) }}
data:
  gitops-runtime.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
