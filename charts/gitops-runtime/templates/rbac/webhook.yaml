{{- define "gitops-runtime.rules.webhook" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "gitops-runtime.fullname" . | quote }}]
  verbs: [get, list, watch, update]
{{- end }}

{{- define "gitops-runtime.rules.certificate" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "gitops-runtime.fullname" . }}-webhook]
  verbs: [get, list, watch, create, update, patch]
{{- end }}

{{- if and .Values.webhook.enabled (include "gitops-runtime.forHost" .) }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-webhook" "cluster" true "rules" (include "gitops-runtime.rules.webhook" .)) }}
{{- if not (include "gitops-runtime.mountedCertificate" .) }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-certificate" "rules" (include "gitops-runtime.rules.certificate" .)) }}
{{- end }}
{{- end }}
