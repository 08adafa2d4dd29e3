{{- include "gitops-runtime.completeValues" . }}
{{- /* On the host. When Compliance runs on Milo, milo.yaml has its rights. */}}
{{- if and .Values.rbac.create (include "gitops-runtime.forHost" .) (include "gitops-runtime.runsHere" (list . "Compliance")) }}
{{- $name := include "gitops-runtime.fullname" . }}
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
  - apiGroups: [events.k8s.io]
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
  name: {{ $name }}-compliance
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-compliance
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
