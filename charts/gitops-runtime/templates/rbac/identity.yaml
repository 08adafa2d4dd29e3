{{- include "gitops-runtime.completeValues" . }}
{{- if and .Values.rbac.create (include "gitops-runtime.runsHere" (list . "IdentityMappings")) }}
{{- $name := include "gitops-runtime.fullname" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-identity
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Follow the mappings.
  - apiGroups: [iamauthenticator.k8s.aws]
    resources: [iamidentitymappings]
    verbs: [list, watch]
  # Report each mapping's state.
  - apiGroups: [iamauthenticator.k8s.aws]
    resources: [iamidentitymappings/status]
    verbs: [update]
  # Record Events on mappings and on aws-auth. Reading one first keeps a restart from repeating it.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create]
  # Learn who is bound to cluster-admin, for the revocation guard, the gauges and the audit trail.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list, watch]
  # Tell a deleted mapping from a deleted CRD, which must revoke nothing.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [iamidentitymappings.iamauthenticator.k8s.aws]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-identity
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-identity
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-aws-auth
  namespace: kube-system
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
  {{- if .Values.identity.dryRun }}
  annotations:
    gitops-runtime.io/dry-run: "true"
  {{- end }}
rules:
  {{- if .Values.identity.dryRun }}
  # Read aws-auth and the ledger, to say what would change.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth, gitops-runtime-ledger]
    verbs: [list, watch]
  {{- else }}
  # Keep our lines in aws-auth, and create it if it is missing. Whoever can write it can become cluster admin.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch, create, patch, update]
  # Keep the ledger, which says which lines are ours. Whoever can write it can have any line revoked.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [gitops-runtime-ledger]
    verbs: [list, watch, create, patch]
  {{- end }}
  # Read this Role itself, whose annotation tells an old pod that a dry run has taken its right to write.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [{{ $name }}-aws-auth]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-aws-auth
  namespace: kube-system
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-aws-auth
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-access-entries
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Follow all AccessEntries, since someone else's for a principal, in any namespace, rules out one of ours.
  - apiGroups: [eks.services.k8s.aws]
    resources: [accessentries]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-access-entries
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-access-entries
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- if not .Values.identity.dryRun }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-access-entries
  namespace: {{ .Values.identity.accessEntries.namespace | default "kube-system" | quote }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Update, revoke and expire our AccessEntries, also those left after a rollback has unset clusterName. This allows editing or deleting any AccessEntry in the namespace, and whoever can edit one can become cluster admin.
  - apiGroups: [eks.services.k8s.aws]
    resources: [accessentries]
    verbs: [patch, delete]
  {{- if .Values.identity.accessEntries.clusterName }}
  # Make an AccessEntry for each mapping.
  - apiGroups: [eks.services.k8s.aws]
    resources: [accessentries]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-access-entries
  namespace: {{ .Values.identity.accessEntries.namespace | default "kube-system" | quote }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-access-entries
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
