{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "gitops-runtime.metadata" (dict "root" . "name" (include "gitops-runtime.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
