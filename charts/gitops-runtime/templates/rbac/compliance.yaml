{{- define "gitops-runtime.rules.compliance" }}
{{- include "gitops-runtime.rules.input" (list "vendors" "compliance.miloapis.com") }}
- apiGroups: [compliance.miloapis.com]
  resources: [vendors]
  verbs: [get, patch]
- apiGroups: [compliance.miloapis.com]
  resources: [subprocessors]
  verbs: [list, watch, create, delete]
- apiGroups: [compliance.miloapis.com]
  resources: [subprocessors/status]
  verbs: [update]
{{- if .Values.milo.manifestsForUser }}
# A default Milo serves only these Events.
- apiGroups: [""]
  resources: [events]
  verbs: [get, create]
{{- end }}
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "Compliance") }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-compliance" "cluster" true "rules" (include "gitops-runtime.rules.compliance" .)) }}
{{- end }}
