{{- define "gitops-runtime.rules.identity" }}
{{- include "gitops-runtime.rules.guardedInput" (list "iamidentitymappings" "iamauthenticator.k8s.aws") }}
{{- end }}

{{- /* Creation is by server-side apply, which names its object. */}}
{{- define "gitops-runtime.rules.awsAuth" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [aws-auth]
  verbs: [list, watch{{ if not .Values.identity.dryRun }}, create, patch, update{{ end }}]
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "IdentityMappings") }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-identity" "cluster" true "rules" (include "gitops-runtime.rules.identity" .)) }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-aws-auth" "namespace" "kube-system" "rules" (include "gitops-runtime.rules.awsAuth" .)) }}
{{- end }}
