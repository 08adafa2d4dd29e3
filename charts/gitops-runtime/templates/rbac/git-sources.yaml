{{- include "gitops-runtime.completeValues" . }}
{{- if and .Values.rbac.create (include "gitops-runtime.runsHere" (list . "GitSources")) }}
{{- $name := include "gitops-runtime.fullname" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-git-sources
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Follow the sources, also those in the wrong namespace, to tell them so.
  - apiGroups: [codefresh.io]
    resources: [restrictedgitsources]
    verbs: [list, watch]
  # Report each source's state.
  - apiGroups: [codefresh.io]
    resources: [restrictedgitsources/status]
    verbs: [update]
  # Record Events on sources and projects. Reading one first keeps a restart from repeating it.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create]
  # Tell a deleted source from a deleted CRD, which must remove nothing.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [restrictedgitsources.codefresh.io]
    verbs: [get]
  # Count each team's Applications, and keep a project while any of them uses it.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  # Take the finalizers that run delete hooks off a team's Applications. Kubernetes cannot limit a right to labelled namespaces.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [patch]
  # See in a dry run that the admission policy is in force, before a team gets its project.
  - apiGroups: [argoproj.io]
    resources: [applications]
    resourceNames: [gitops-runtime-probe]
    verbs: [create]
  # Notice when that policy is missing.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  # Create a team's source namespace if it is missing, and mark it for that policy.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-git-sources
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-git-sources
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-argocd
  namespace: {{ include "gitops-runtime.argocdNamespace" . | quote }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Keep the two projects of each source.
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [get, list, watch, create, update, delete]
  # Keep each source's Application, and take Argo CD's finalizers off it so that deleting it removes no workload.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-argocd
  namespace: {{ include "gitops-runtime.argocdNamespace" . | quote }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-argocd
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
