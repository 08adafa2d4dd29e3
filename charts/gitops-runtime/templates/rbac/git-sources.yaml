{{- define "gitops-runtime.rules.gitSources" }}
{{- include "gitops-runtime.rules.guardedInput" (list "restrictedgitsources" "codefresh.io") }}
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch, create]
{{- end }}

{{- define "gitops-runtime.rules.argocd" }}
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, create, update, patch, delete]
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "GitSources") }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-git-sources" "cluster" true "rules" (include "gitops-runtime.rules.gitSources" .)) }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-argocd" "namespace" (include "gitops-runtime.argocdNamespace" .) "rules" (include "gitops-runtime.rules.argocd" .)) }}
{{- end }}
