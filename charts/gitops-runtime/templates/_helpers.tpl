{{- define "gitops-runtime.name" -}}
{{ .Values.nameOverride | default (regexReplaceAll "([a-z0-9])([A-Z])" .Chart.Name "${1}-${2}" | lower) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for the suffixes that Services get. */}}
{{- define "gitops-runtime.fullname" -}}
{{- $name := include "gitops-runtime.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 55 | trimAll "-" }}
{{- end }}

{{/* Takes the root, and metrics or webhook. Unlike other names, a Service's may not start with a digit. */}}
{{- define "gitops-runtime.serviceName" -}}
{{- $name := include "gitops-runtime.fullname" (first .) }}
{{- if regexMatch "^[0-9]" $name }}
{{- $name = print "svc-" $name | trunc 55 | trimAll "-" }}
{{- end }}
{{- print $name "-" (last .) }}
{{- end }}

{{- define "gitops-runtime.image" -}}
{{- with .Values.image }}
{{- if .digest }}
{{- print .repository "@" .digest }}
{{- else if hasPrefix "@" .tag }}
{{- print .repository .tag }}
{{- else }}
{{- print .repository ":" (.tag | default $.Chart.AppVersion) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "gitops-runtime.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "gitops-runtime.fullname" .) }}
{{- end }}

{{- define "gitops-runtime.selector" -}}
app.kubernetes.io/name: {{ include "gitops-runtime.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, then any further maps of labels. The selector's labels cannot be overridden. */}}
{{- define "gitops-runtime.labels" -}}
{{- $root := first . }}
{{- $labels := include "gitops-runtime.selector" $root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- range concat (rest .) (list $root.Values.commonLabels (dict "app.kubernetes.io/version" $root.Chart.AppVersion)) }}
{{- $labels = merge $labels (. | default dict) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{/* Takes root, and optionally suffix, name, namespace, cluster (true for no namespace), labels and annotations. */}}
{{- define "gitops-runtime.metadata" -}}
metadata:
  name: {{ .name | default (print (include "gitops-runtime.fullname" .root) (.suffix | default "")) | quote }}
  {{- if not .cluster }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "gitops-runtime.labels" (list .root .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Non-empty unless the chart is printing Milo's manifests. */}}
{{- define "gitops-runtime.forHost" -}}
{{ if not .Values.milo.manifestsForUser }}true{{ end }}
{{- end }}

{{/* The path of Milo's kubeconfig, or nothing. */}}
{{- define "gitops-runtime.miloKubeconfig" -}}
{{- with .Values.milo }}
{{- if .kubeconfigSecret.name }}/var/run/secrets/gitops-runtime/milo/{{ .kubeconfigSecret.key }}{{ else }}{{ .kubeconfigPath }}{{ end }}
{{- end }}
{{- end }}

{{/* The binary's table of controllers, as JSON. Each gate has crds, movesToMilo, and perhaps validates. */}}
{{- define "gitops-runtime.gates" -}}
{{ .Files.Get "files/gates.json" }}
{{- end }}

{{/* Takes the root and a gate. Non-empty if its controller runs against the server being rendered for. */}}
{{- define "gitops-runtime.runsHere" -}}
{{- $root := first . }}
{{- $onMilo := (get (include "gitops-runtime.gates" $root | fromJson) (last .)).movesToMilo }}
{{- if $root.Values.milo.manifestsForUser }}
{{- if $onMilo }}true{{ end }}
{{- else if and (get $root.Values.featureGates (last .)) (not (and $onMilo (include "gitops-runtime.miloKubeconfig" $root))) }}true
{{- end }}
{{- end }}

{{- define "gitops-runtime.leaseName" -}}
{{ .Values.leaderElection.id | default (include "gitops-runtime.fullname" .) }}
{{- end }}

{{- define "gitops-runtime.argocdNamespace" -}}
{{ .Values.gitSources.argocdNamespace | default .Release.Namespace }}
{{- end }}

{{- define "gitops-runtime.replicas" -}}
{{ ternary 1 (int .Values.operator.replicas) .Values.operator.debug }}
{{- end }}

{{/* The Secret to mount, or nothing when the operator issues its own certificate. */}}
{{- define "gitops-runtime.mountedCertificate" -}}
{{- if and .Values.webhook.enabled .Values.webhook.certificate.certManager.enabled }}
{{- include "gitops-runtime.fullname" . }}-webhook-tls
{{- else if .Values.webhook.enabled }}
{{- .Values.webhook.certificate.existingSecret }}
{{- end }}
{{- end }}

{{/* Marks a CRD as this release's, for the policy that speaks for a gate that is off. */}}
{{- define "gitops-runtime.releaseId" -}}
{{ printf "%s/%s" .Release.Namespace .Release.Name | sha256sum | trunc 16 }}
{{- end }}

{{/* Takes root, name, labels and annotations. */}}
{{- define "gitops-runtime.crdMetadata" -}}
{{- $labels := merge (dict "gitops-runtime.io/release" (include "gitops-runtime.releaseId" .root)) .labels }}
{{- $annotations := .annotations }}
{{- if .root.Values.crds.keep }}
{{- $_ := set $annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $annotations "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- end }}
{{- include "gitops-runtime.metadata" (dict "root" .root "name" .name "cluster" true "labels" $labels "annotations" $annotations) }}
{{- end }}
