{{- /* Takes the Lease's name. A plain create cannot be limited by name. */}}
{{- define "gitops-runtime.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, list, watch, update]
{{- end }}

{{- $election := .Values.leaderElection }}
{{- $anyGateRunsHere := false }}
{{- range $gate, $_ := include "gitops-runtime.gates" . | fromJson }}
{{- $anyGateRunsHere = or $anyGateRunsHere (include "gitops-runtime.runsHere" (list $ $gate)) }}
{{- end }}

{{- if and $election.enabled .Values.milo.manifestsForUser }}
{{- $namespace := required "set leaderElection.namespace to the namespace of the Lease on Milo" $election.namespace }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-milo-lease" "namespace" $namespace "rules" (include "gitops-runtime.rules.lease" "compliance.miloapis.com")) }}
{{- else if and $election.enabled $anyGateRunsHere }}
{{- $namespace := ternary $election.namespace "" (empty (include "gitops-runtime.miloKubeconfig" .)) }}
{{- include "gitops-runtime.role" (dict "root" . "suffix" "-lease" "namespace" $namespace "rules" (include "gitops-runtime.rules.lease" (include "gitops-runtime.leaseName" .))) }}
{{- end }}
