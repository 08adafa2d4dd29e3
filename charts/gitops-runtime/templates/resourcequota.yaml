{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.operator.priorityClassQuota }}
apiVersion: v1
kind: ResourceQuota
{{ include "gitops-runtime.metadata" (dict "root" .) }}
spec:
  hard:
    # It is here to exist, not to limit: it also counts the namespace's other pods of this class.
    pods: "1G"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ quote .Values.operator.priorityClassName }}]
{{- end }}
