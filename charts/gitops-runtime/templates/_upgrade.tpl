{{/*
Refuses an upgrade that leaves out a value which decides who has access, and which the running release has set. A
value that is given, even as [] or false, is not left out: that is why these have no default in values.yaml.
helm template, and so Argo CD, sees no cluster and refuses nothing.
*/}}
{{- define "gitops-runtime.checkDroppedValues" -}}
{{- if and .Release.IsUpgrade (not .Values.allowDroppedValues) }}
{{- $running := include "gitops-runtime.runningSettings" . | fromJson }}
{{- $identity := .Values.identity }}
{{- $values := list
  (list "identity.mappings" "identity-mappings" $identity.mappings)
  (list "identity.allow.accounts" "identity-allow-accounts" $identity.allow.accounts)
  (list "identity.allow.groups" "identity-allow-groups" $identity.allow.groups)
  (list "identity.allow.usernames" "identity-allow-usernames" $identity.allow.usernames)
  (list "identity.accessEntries.namespace" "identity-access-entries-namespace" $identity.accessEntries.namespace)
  (list "gitSources.protectedNamespaces" "git-sources-protected-namespaces" .Values.gitSources.protectedNamespaces)
  (list "gitSources.localClusters" "argocd-local-clusters" .Values.gitSources.localClusters) }}
{{- /* Leaving out --set identity.dryRun=true is the usual way to end a dry run, if other values are given. */}}
{{- if eq (toJson $identity) (toJson (.Files.Get "files/defaults.json" | fromJson).identity) }}
{{- $values = append $values (list "identity.dryRun" "identity-dry-run" $identity.dryRun) }}
{{- end }}
{{- $unset := dict "identity-mappings" "[]" "identity-access-entries-namespace" "kube-system" "identity-dry-run" "false" }}
{{- $dropped := list }}
{{- range $values }}
{{- $before := get $running (index . 1) }}
{{- if and (kindIs "invalid" (index . 2)) $before (ne $before (get $unset (index . 1))) }}
{{- $dropped = append $dropped (index . 0) }}
{{- end }}
{{- end }}
{{- if $dropped }}
{{- fail (printf "this upgrade would drop %s, and so change who has access. Pass your values with --values, or keep the release's with --reset-then-reuse-values. To drop them on purpose, set allowDroppedValues=true" (join ", " $dropped)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The flags of the release's Deployment, as a JSON object. Its name may have come from a value that is left out. */}}
{{- define "gitops-runtime.runningSettings" -}}
{{- $settings := dict }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name }}
{{- range .spec.template.spec.containers }}
{{- range .args }}
{{- $parts := splitn "=" 2 . }}
{{- $_ := set $settings (trimPrefix "--" $parts._0) $parts._1 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $settings }}
{{- end }}
