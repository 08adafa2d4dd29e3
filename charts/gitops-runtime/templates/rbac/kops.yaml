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
{{- if .Values.kops.controlPlane }}
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kopscontrolplanes]
  verbs: [list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kopscontrolplanes/status]
  verbs: [update]
{{- end }}
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "KopsBootstrap") }}
{{- range .Values.kops.namespaces | default (list "") }}
{{- include "gitops-runtime.role" (dict "root" $ "suffix" "-kops" "cluster" (empty .) "namespace" . "rules" (include "gitops-runtime.rules.kops" $)) }}
{{- end }}
{{- end }}
