{{/* Takes an allow-list. Unset is nothing, and an empty list is []. */}}
{{- define "gitops-runtime.allowList" -}}
{{ if kindIs "slice" . }}{{ toJson . }}{{ end }}
{{- end }}

{{/*
The same for accounts, which YAML reads as numbers. One with a leading zero is read as octal unless it has
an 8 or a 9. So only eleven digits with one of those can be known to have lost just their zero.
*/}}
{{- define "gitops-runtime.allowedAccounts" -}}
{{- if kindIs "slice" . }}
{{- $accounts := list }}
{{- range $index, $account := . }}
{{- if not (kindIs "string" $account) }}
{{- $digits := toString (int64 $account) }}
{{- $lostItsZero := and (eq (len $digits) 11) (regexMatch "[89]" $digits) }}
{{- if and (lt (len $digits) 12) (not $lostItsZero) }}
{{- fail (printf "identity.allow.accounts, item %d, was read as the number %d: write all twelve digits, in quotes" (add1 $index) (int64 $account)) }}
{{- end }}
{{- $account = printf "%012d" (int64 $account) }}
{{- end }}
{{- if not (regexMatch `^([0-9?]{12}|[0-9?*]*\*[0-9?*]*)$` $account) }}
{{- fail (printf "identity.allow.accounts, item %d: %q can match no account, which has twelve digits" (add1 $index) $account) }}
{{- end }}
{{- $accounts = append $accounts $account }}
{{- end }}
{{- toJson $accounts }}
{{- end }}
{{- end }}

{{/* Refuses what the binary would, since a typo here could revoke the way back in. See src/access/mapping/arn.rs. */}}
{{- define "gitops-runtime.checkMappings" -}}
{{- $name := `[A-Za-z0-9+=,.@_-]+` }}
{{- $path := `(/[!-)+-.0->@-~]*)*` }}
{{- $arn := printf `^(?i:arn):[A-Za-z0-9-]+:((?i:iam)::[0-9]{12}:((?i:root)|(?i:role|user)%s/%s)|(?i:sts)::[0-9]{12}:(?i:federated-user)/%s)$` $path $name $name }}
{{- $numbers := dict }}
{{- range $index, $mapping := .Values.identity.mappings }}
{{- $itsName := $mapping.name | default $mapping.arn }}
{{- $item := printf "identity.mappings, item %d (%q)" (add1 $index) $itsName }}
{{- if hasKey $numbers $itsName }}
{{- fail (printf "%s: item %d has the same name, which says whose a line is: give each its own" $item (get $numbers $itsName)) }}
{{- end }}
{{- $_ := set $numbers $itsName (add1 $index) }}
{{- if not (regexMatch $arn (trim $mapping.arn)) }}
{{- fail (printf "%s: %q can never match a caller: write it as arn:aws:iam::ACCOUNT:role/NAME or arn:aws:iam::ACCOUNT:user/NAME, with twelve digits for the account and no wildcard" $item $mapping.arn) }}
{{- end }}
{{- if and (kindIs "string" $mapping.expiresAt) (toDate "2006-01-02T15:04:05Z07:00" (upper $mapping.expiresAt)).IsZero }}
{{- fail (printf "%s: expiresAt is %q: write a time with its zone, such as 2030-01-31T18:00:00Z" $item $mapping.expiresAt) }}
{{- end }}
{{- end }}
{{- if gt (len (toJson .Values.identity.mappings)) 130000 }}
{{- fail "identity.mappings is over the 128 KiB that Linux allows one argument: use IAMIdentityMapping objects" }}
{{- end }}
{{- end }}
