{{- include "gitops-runtime.completeValues" . }}
{{- /* Milo denies its users every request for a kind that has no ProtectedResource. The names are those of Milo's own controller, so bindings to its Roles keep working. */}}
{{- if and .Values.milo.manifestsForUser .Values.milo.iam }}
{{- $group := "compliance.miloapis.com" }}
{{- $namespace := .Values.leaderElection.namespace | default "milo-system" }}
{{- range $kind := list "Vendor" "Subprocessor" }}
---
apiVersion: iam.miloapis.com/v1alpha1
kind: ProtectedResource
{{ include "gitops-runtime.metadata" (dict "root" $ "name" (printf "%s-%s" $group (lower $kind)) "cluster" true) }}
spec:
  serviceRef:
    name: {{ $group }}
  kind: {{ $kind }}
  plural: {{ lower $kind }}s
  singular: {{ lower $kind }}
  permissions: [list, get, create, update, delete, patch, watch]
{{- end }}
---
apiVersion: iam.miloapis.com/v1alpha1
kind: Role
{{- $annotations := dict "kubernetes.io/display-name" "Compliance Viewer" "kubernetes.io/description" "Reads Vendors, their private fields included, and Subprocessors." }}
{{ include "gitops-runtime.metadata" (dict "root" . "name" (print $group "-viewer") "namespace" $namespace "annotations" $annotations) }}
spec:
  launchStage: Alpha
  includedPermissions:
    {{- range $plural := list "vendors" "subprocessors" }}
    {{- range list "list" "get" "watch" }}
    - {{ $group }}/{{ $plural }}.{{ . }}
    {{- end }}
    {{- end }}
---
apiVersion: iam.miloapis.com/v1alpha1
kind: Role
{{- $annotations = dict "kubernetes.io/display-name" "Compliance Admin" "kubernetes.io/description" "Reads and writes Vendors and Subprocessors." }}
{{ include "gitops-runtime.metadata" (dict "root" . "name" (print $group "-admin") "namespace" $namespace "annotations" $annotations) }}
spec:
  launchStage: Alpha
  inheritedRoles:
    - name: {{ $group }}-viewer
  includedPermissions:
    {{- range $plural := list "vendors" "subprocessors" }}
    {{- range list "create" "update" "delete" "patch" }}
    - {{ $group }}/{{ $plural }}.{{ . }}
    {{- end }}
    {{- end }}
{{- end }}
