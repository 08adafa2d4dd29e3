{{/* A role and its binding. Takes root, suffix, rules (YAML), either namespace or cluster, and optionally annotations. */}}
{{- define "gitops-runtime.role" }}
{{- if .root.Values.rbac.create }}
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
{{ include "gitops-runtime.metadata" (set (omit . "suffix" "annotations") "suffix" $suffix) }}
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
