{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.podDisruptionBudget.enabled (gt (int (include "gitops-runtime.replicas" .)) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "gitops-runtime.metadata" (dict "root" .) }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "gitops-runtime.selector" . | nindent 6 }}
{{- end }}
