{{- $v := .Values }}
{{- $roles := list }}

{{- if include "gitops-runtime.runsHere" (list . "GitSources") }}
{{- $roles = append $roles (dict "suffix" "-git-sources" "cluster" true "rules" (include "gitops-runtime.rules.gitSources" .)) }}
{{- $roles = append $roles (dict "suffix" "-argocd" "namespace" (include "gitops-runtime.argocdNamespace" .) "rules" (include "gitops-runtime.rules.argocd" .)) }}
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "IdentityMappings") }}
{{- $rules := include "gitops-runtime.rules.guardedInput" (list "iamidentitymappings" "iamauthenticator.k8s.aws") }}
{{- $roles = append $roles (dict "suffix" "-identity" "cluster" true "rules" $rules) }}
{{- $roles = append $roles (dict "suffix" "-aws-auth" "namespace" "kube-system" "rules" (include "gitops-runtime.rules.awsAuth" .)) }}
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "Compliance") }}
{{- $roles = append $roles (dict "suffix" "-compliance" "cluster" true "rules" (include "gitops-runtime.rules.compliance" .)) }}
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "KopsBootstrap") }}
{{- range $v.kops.namespaces | default (list "") }}
{{- $roles = append $roles (dict "suffix" "-kops" "cluster" (empty .) "namespace" . "rules" (include "gitops-runtime.rules.kops" $)) }}
{{- end }}
{{- end }}

{{- if and $v.leaderElection.enabled $v.milo.manifestsForUser }}
{{- $namespace := required "set leaderElection.namespace to the namespace of the Lease on Milo" $v.leaderElection.namespace }}
{{- $roles = append $roles (dict "suffix" "-milo-lease" "namespace" $namespace "rules" (include "gitops-runtime.rules.lease" "compliance.miloapis.com")) }}
{{- else if and $v.leaderElection.enabled $roles }}
{{- $namespace := ternary $v.leaderElection.namespace "" (empty (include "gitops-runtime.miloKubeconfig" .)) }}
{{- $roles = append $roles (dict "suffix" "-lease" "namespace" $namespace "rules" (include "gitops-runtime.rules.lease" (include "gitops-runtime.leaseName" .))) }}
{{- end }}

{{- if and $v.webhook.enabled (include "gitops-runtime.forHost" .) }}
{{- $roles = append $roles (dict "suffix" "-webhook" "cluster" true "rules" (include "gitops-runtime.rules.webhook" .)) }}
{{- if not (include "gitops-runtime.mountedCertificate" .) }}
{{- $roles = append $roles (dict "suffix" "-certificate" "rules" (include "gitops-runtime.rules.certificate" .)) }}
{{- end }}
{{- end }}

{{- if $v.rbac.create }}
{{- range $roles }}
{{- include "gitops-runtime.role" (set . "root" $) }}
{{- end }}
{{- end }}
