{{- define "gitops-runtime.rules.identity" }}
{{- include "gitops-runtime.rules.guardedInput" (list "iamidentitymappings" "iamauthenticator.k8s.aws") }}
{{- end }}

{{- /* Creation is by server-side apply, which names its object. */}}
{{- define "gitops-runtime.rules.awsAuth" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [aws-auth]
  verbs: [list, watch{{ if not .Values.identity.dryRun }}, create, patch, update{{ end }}]
# This Role itself, whose annotation tells an old pod that a dry run has taken its right to write.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [{{ include "gitops-runtime.fullname" . }}-aws-auth]
  verbs: [get]
{{- end }}

{{- define "gitops-runtime.rules.readAccessEntries" }}
# Someone else's AccessEntry for a principal, in any namespace, rules out one of ours.
- apiGroups: [eks.services.k8s.aws]
  resources: [accessentries]
  verbs: [list, watch]
{{- end }}

{{- define "gitops-runtime.rules.writeAccessEntries" }}
- apiGroups: [eks.services.k8s.aws]
  resources: [accessentries]
  verbs: [create, patch, delete]
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "IdentityMappings") }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-identity" "cluster" true "rules" (include "gitops-runtime.rules.identity" .)) }}
{{- $annotations := ternary (dict "gitops-runtime.io/dry-run" "true") dict .Values.identity.dryRun }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-aws-auth" "namespace" "kube-system" "annotations" $annotations "rules" (include "gitops-runtime.rules.awsAuth" .)) }}
{{- $entries := .Values.identity.accessEntries | default dict }}
{{- if $entries.clusterName }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-access-entries" "cluster" true "rules" (include "gitops-runtime.rules.readAccessEntries" .)) }}
{{- if not .Values.identity.dryRun }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-access-entries" "namespace" ($entries.namespace | default "kube-system") "rules" (include "gitops-runtime.rules.writeAccessEntries" .)) }}
{{- end }}
{{- end }}
{{- end }}
