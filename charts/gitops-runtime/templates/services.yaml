{{- include "gitops-runtime.completeValues" . }}
{{- range $name := list "metrics" "webhook" }}
{{- $values := get $.Values $name }}
{{- if and (include "gitops-runtime.forHost" $) $values.enabled }}
---
apiVersion: v1
kind: Service
{{ include "gitops-runtime.metadata" (dict "root" $ "name" (include "gitops-runtime.serviceName" (list $ $name)) "labels" (dict "app.kubernetes.io/component" $name)) }}
spec:
  selector:
    {{- include "gitops-runtime.selector" $ | nindent 4 }}
  ports:
    - name: {{ $name }}
      port: {{ int $values.port }}
      targetPort: {{ $name }}
{{- end }}
{{- end }}
