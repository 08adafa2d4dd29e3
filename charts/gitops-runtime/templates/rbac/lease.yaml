{{- include "gitops-runtime.completeValues" . }}
{{- $anyGateRunsHere := false }}
{{- range $gate, $_ := include "gitops-runtime.gates" . | fromJson }}
{{- $anyGateRunsHere = or $anyGateRunsHere (include "gitops-runtime.runsHere" (list $ $gate)) }}
{{- end }}
{{- if and .Values.rbac.create .Values.leaderElection.enabled $anyGateRunsHere (include "gitops-runtime.forHost" .) }}
{{- $name := include "gitops-runtime.fullname" . }}
{{- $namespace := .Values.leaderElection.namespace | default .Release.Namespace }}
{{- if include "gitops-runtime.miloKubeconfig" . }}
{{- /* leaderElection.namespace is then a namespace on Milo. */}}
{{- $namespace = .Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ quote $namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Create the Lease. Kubernetes cannot limit a plain create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Hold the Lease, or follow its holder.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "gitops-runtime.leaseName" . | quote }}]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-lease
  namespace: {{ quote $namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-lease
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
