{{/* A role and its binding. Takes root, suffix, rules (YAML), and either namespace or cluster. */}}
{{- define "gitops-runtime.role" }}
{{- $kind := ternary "ClusterRole" "Role" (not (not .cluster)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "gitops-runtime.metadata" . }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{- /* On Milo each user has a binding of its own, so that setting up one host evicts no other. */}}
{{- $user := .root.Values.milo.manifestsForUser | default "" }}
{{- $suffix := print .suffix (ternary "" (print "-" (sha256sum $user | trunc 8)) (empty $user)) }}
{{ include "gitops-runtime.metadata" (set (omit . "suffix") "suffix" $suffix) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ print (include "gitops-runtime.fullname" .root) .suffix | quote }}
subjects:
  {{- if .root.Values.milo.manifestsForUser }}
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ .root.Values.milo.manifestsForUser | toJson }}
  {{- else }}
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
{{- end }}

{{/* Takes a plural and a group: read the kind, and write its status and Events. */}}
{{- define "gitops-runtime.rules.input" }}
- apiGroups: [{{ last . }}]
  resources: [{{ first . }}]
  verbs: [list, watch]
- apiGroups: [{{ last . }}]
  resources: [{{ first . }}/status]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [get, create]
{{- end }}

{{/* The same for a kind whose deletion removes something, so that its CRD must be checked first. */}}
{{- define "gitops-runtime.rules.guardedInput" }}
{{- include "gitops-runtime.rules.input" . }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [{{ join "." . }}]
  verbs: [get]
{{- end }}

{{/* Takes the Lease's name. A plain create cannot be limited by name. */}}
{{- define "gitops-runtime.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, list, watch, update]
{{- end }}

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
{{- end }}

{{/* Creation is by server-side apply, which names its object. */}}
{{- define "gitops-runtime.rules.awsAuth" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [aws-auth]
  verbs: [list, watch{{ if not .Values.identity.dryRun }}, create, patch, update{{ end }}]
{{- end }}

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

{{- define "gitops-runtime.rules.kops" }}
{{- include "gitops-runtime.rules.input" (list "kopsconfigs" "bootstrap.cluster.x-k8s.io") }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinepools]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch]
{{- end }}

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
