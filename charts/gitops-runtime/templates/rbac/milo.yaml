{{- include "gitops-runtime.completeValues" . }}
{{- /* For Milo, not for the host: rendered only with milo.manifestsForUser. */}}
{{- $user := .Values.milo.manifestsForUser }}
{{- if and $user .Values.leaderElection.enabled (not .Values.leaderElection.namespace) }}
{{- fail "set leaderElection.namespace to the namespace of the Lease on Milo" }}
{{- end }}
{{- if and .Values.rbac.create $user }}
{{- $name := include "gitops-runtime.fullname" . }}
{{- /* Each user has bindings of its own, so that setting up one host evicts no other. */}}
{{- $userDigest := sha256sum $user | trunc 8 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-compliance
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Follow the Vendors.
  - apiGroups: [compliance.miloapis.com]
    resources: [vendors]
    verbs: [list, watch]
  # Report each Vendor's state.
  - apiGroups: [compliance.miloapis.com]
    resources: [vendors/status]
    verbs: [update]
  # Record Events on Vendors and Subprocessors. Reading one first keeps a restart from repeating it.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
  # Check that a Vendor is gone before withdrawing its Subprocessor, and remove the finalizer that Milo's own controller left.
  - apiGroups: [compliance.miloapis.com]
    resources: [vendors]
    verbs: [get, patch]
  # Tell a deleted Vendor from a deleted CRD, which must withdraw nothing.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [vendors.compliance.miloapis.com]
    verbs: [get]
  # Keep one Subprocessor for each Vendor that is disclosed, labelled with the CRD that the Vendor is under.
  - apiGroups: [compliance.miloapis.com]
    resources: [subprocessors]
    verbs: [list, watch, create, patch, delete]
  # Publish the disclosure, which is in the Subprocessor's status.
  - apiGroups: [compliance.miloapis.com]
    resources: [subprocessors/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-compliance-{{ $userDigest }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-compliance
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ toJson $user }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-milo-lease
  namespace: {{ quote .Values.leaderElection.namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Create the Lease. Kubernetes cannot limit a plain create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Hold the Lease, or follow its holder.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [compliance.miloapis.com]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-milo-lease-{{ $userDigest }}
  namespace: {{ quote .Values.leaderElection.namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-milo-lease
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ toJson $user }}
{{- end }}
{{- end }}
