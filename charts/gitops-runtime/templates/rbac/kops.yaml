{{- include "gitops-runtime.completeValues" . }}
{{- if and .Values.rbac.create (include "gitops-runtime.runsHere" (list . "KopsBootstrap")) }}
{{- $name := include "gitops-runtime.fullname" . }}
{{- /* A Role in each of kops.namespaces. For "*", one ClusterRole. */}}
{{- range .Values.kops.namespaces }}
{{- $namespace := ternary "" . (eq . "*") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-kops
  {{- if $namespace }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Follow the KopsConfigs.
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kopsconfigs]
    verbs: [list, watch]
  # Tell Cluster API that the bootstrap data exists.
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kopsconfigs/status]
    verbs: [update]
  # Record Events on KopsConfigs and KopsControlPlanes. Reading one first keeps a restart from repeating it.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create]
  # Find a config's owner, and wait while its Cluster is paused or has no infrastructure.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines, machinepools]
    verbs: [list, watch]
  # Read kOps' scripts from labelled ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Read kOps' scripts from labelled Secrets, write the bootstrap Secrets, and see that a Cluster has a kubeconfig. Kubernetes cannot limit a right to a label.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  # Give a bootstrap Secret its new owner after a move or a restore. The admission plugin OwnerReferencesPermissionEnforcement demands this right for that. The operator deletes no Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  {{- if $.Values.kops.controlPlane }}
  # Follow the KopsControlPlanes.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kopscontrolplanes]
    verbs: [list, watch]
  # Tell Cluster API that the control plane is up.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kopscontrolplanes/status]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-kops
  {{- if $namespace }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}-kops
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
