{{/*
Every template starts by including this. It changes .Values in place, so that the rest of the chart
finds every value present, and text wherever it expects text.
*/}}
{{- define "gitops-runtime.completeValues" -}}
{{- if not .valuesAreComplete }}
{{- $defaults := .Files.Get "files/defaults.json" | fromJson }}
{{- $own := keys $defaults }}
{{- include "gitops-runtime.dropRemovableDefaults" (dict "values" .Values "defaults" $defaults) }}
{{- include "gitops-runtime.fillIn" (dict "values" .Values "defaults" $defaults) }}
{{- include "gitops-runtime.checkNumericTag" .Values.image.tag }}
{{- include "gitops-runtime.restoreText" (dict "map" .Values "keys" (sortAlpha $own) "path" "") }}
{{- $_ := set . "valuesAreComplete" true }}
{{- end }}
{{- end }}

{{/*
Takes values and defaults. Helm drops the default of a value that is null, as a section is whose keys
are all commented out. And with --reuse-values it brings no default that is newer than the release.
*/}}
{{- define "gitops-runtime.fillIn" -}}
{{- range $key, $default := .defaults }}
{{- $value := index $.values $key }}
{{- if kindIs "invalid" $value }}
{{- $_ := set $.values $key $default }}
{{- else if and (kindIs "map" $value) (kindIs "map" $default) }}
{{- include "gitops-runtime.fillIn" (dict "values" $value "defaults" $default) }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Takes values and defaults. For the pod's resources and security contexts and the dashboard's labels,
null is the only way to remove the default, so there it is respected. A section that lacks half of
its ordinary values too was blank as a whole, perhaps in the release whose values are reused.
*/}}
{{- define "gitops-runtime.dropRemovableDefaults" -}}
{{- $operator := .values.operator | default dict }}
{{- if gt (len (pick $operator "debug" "logFormat" "logLevel" "replicas" "priorityClassQuota" "hostNetwork")) 3 }}
{{- $_ := set .defaults "operator" (omit .defaults.operator "resources" "podSecurityContext" "securityContext") }}
{{- end }}
{{- $metrics := .values.metrics | default dict }}
{{- if and (gt (len (pick $metrics "enabled" "port" "serviceMonitor" "alerts")) 2) $metrics.dashboard }}
{{- $_ := unset .defaults.metrics.dashboard "labels" }}
{{- end }}
{{- end }}

{{/* Takes image.tag. YAML reads 2.0 as 2, and the commit 0123489 as 123489, which name other images. */}}
{{- define "gitops-runtime.checkNumericTag" -}}
{{- if kindIs "float64" . }}
{{- fail (printf "image.tag was read as the number %v, which may not be what was written: put it in quotes, or use --set-string" .) }}
{{- end }}
{{- end }}

{{/*
Takes map, keys, path, and isFreeText if the map is one of labels or the like. Turns numbers and
booleans into text under the keys that hold text, be they the chart's own or those of a toleration,
a volume or the like. Names may not be booleans: "false" would be a poor guess at the namespace no.
*/}}
{{- define "gitops-runtime.restoreText" -}}
{{- $names := list "argocdNamespace" "audience" "claimName" "clusterName" "confirm" "existingSecret" "fullnameOverride" "id" "key" "level" "localClusters" "manifestsForUser" "matchLabelKeys" "mismatchLabelKeys" "mountPath" "name" "nameOverride" "namespace" "namespaces" "path" "priorityClassName" "protectedNamespaces" "repository" "secretName" "storageClassName" "subPath" "tag" "topologyKey" }}
{{- $freeText := list "annotations" "commonLabels" "labels" "matchLabels" "nodeSelector" "podAnnotations" "podLabels" "value" "values" "volumeAttributes" }}
{{- range $key := .keys }}
{{- $isFreeText := or $.isFreeText (has $key $freeText) }}
{{- $slot := dict "value" (index $.map $key) "path" (print $.path $key) "isName" (has $key $names) "isFreeText" $isFreeText }}
{{- include "gitops-runtime.restoreTextIn" $slot }}
{{- $_ := set $.map $key $slot.value }}
{{- end }}
{{- end }}

{{/* Takes value, path, isName and isFreeText, and replaces value. */}}
{{- define "gitops-runtime.restoreTextIn" -}}
{{- $kind := kindOf .value }}
{{- if eq $kind "map" }}
{{- include "gitops-runtime.restoreText" (dict "map" .value "keys" (keys .value | sortAlpha) "path" (print .path ".") "isFreeText" .isFreeText) }}
{{- else if eq $kind "slice" }}
{{- $items := list }}
{{- range $index, $item := .value }}
{{- $slot := dict "value" $item "path" (printf "%s[%d]" $.path $index) "isName" $.isName "isFreeText" $.isFreeText }}
{{- include "gitops-runtime.restoreTextIn" $slot }}
{{- $items = append $items $slot.value }}
{{- end }}
{{- $_ := set . "value" $items }}
{{- else if and (or .isName .isFreeText) (has $kind (list "bool" "int" "int64" "float64")) }}
{{- $_ := set . "value" (include "gitops-runtime.asText" .) }}
{{- end }}
{{- end }}

{{/* Takes the same, for a number or boolean. Fails where YAML has lost digits, as in 1.10 or past the fifteenth. */}}
{{- define "gitops-runtime.asText" -}}
{{- $isFloat := kindIs "float64" .value }}
{{- if and $isFloat (eq .value (floor .value)) (lt -1e15 .value) (lt .value 1e15) }}
{{- int64 .value }}
{{- else if or $isFloat (and (kindIs "bool" .value) (not .isFreeText)) }}
{{- fail (printf "%s was read as the %s %v, which may not be what was written: put it in quotes, or use --set-string" .path (ternary "number" "boolean" $isFloat) .value) }}
{{- else }}
{{- .value }}
{{- end }}
{{- end }}
