{{/*
Every flag but --debug, as a JSON object. The Deployment renders it as args, and in debug mode again
as variables. The kubelet expands $(NAME) in both, so each $ is doubled.
*/}}
{{- define "gitops-runtime.settings" -}}
{{- $v := .Values }}
{{- $allow := $v.identity.allow }}
{{- $guard := $v.identity.revocationGuard }}
{{- $entries := $v.identity.accessEntries }}
{{- $gates := list }}
{{- range $gate, $_ := include "gitops-runtime.gates" . | fromJson }}
{{- $gates = append $gates (printf "%s=%t" $gate (get $v.featureGates $gate)) }}
{{- end }}
{{- dict
  "log-format" $v.operator.logFormat
  "log-level" $v.operator.logLevel
  "feature-gates" (join "," $gates)
  "milo-kubeconfig" (include "gitops-runtime.miloKubeconfig" .)
  "leader-elect" (toString $v.leaderElection.enabled)
  "leader-election-namespace" $v.leaderElection.namespace
  "leader-election-id" (include "gitops-runtime.leaseName" .)
  "leader-elect-lease-duration" $v.leaderElection.leaseDuration
  "leader-elect-renew-deadline" $v.leaderElection.renewDeadline
  "leader-elect-retry-period" $v.leaderElection.retryPeriod
  "health-probe-bind-address" (printf ":%d" (int $v.health.port))
  "metrics-bind-address" (ternary (printf ":%d" (int $v.metrics.port)) "0" $v.metrics.enabled)
  "webhook-bind-address" (ternary (printf ":%d" (int $v.webhook.port)) "0" $v.webhook.enabled)
  "webhook-cert-dir" (ternary "" "/var/run/secrets/gitops-runtime/webhook" (empty (include "gitops-runtime.mountedCertificate" .)))
  "webhook-cert-lifetime" $v.webhook.certificate.lifetime
  "webhook-service" (include "gitops-runtime.serviceName" (list . "webhook"))
  "webhook-configuration" (include "gitops-runtime.fullname" .)
  "argocd-namespace" (include "gitops-runtime.argocdNamespace" .)
  "argocd-local-clusters" (join "," $v.gitSources.localClusters)
  "git-sources-allow-application-sets" (toString $v.gitSources.allowApplicationSets)
  "git-sources-protected-namespaces" (join "," $v.gitSources.protectedNamespaces)
  "identity-adopt-existing" (toString $v.identity.adoptExisting)
  "identity-dry-run" (toString ($v.identity.dryRun | default false))
  "identity-mappings" (toJson ($v.identity.mappings | default list))
  "identity-role" (ternary (printf "%s-aws-auth" (include "gitops-runtime.fullname" .)) "" $v.rbac.create)
  "identity-allow-accounts" (include "gitops-runtime.allowedAccounts" $allow.accounts)
  "identity-allow-groups" (include "gitops-runtime.allowList" $allow.groups)
  "identity-allow-usernames" (include "gitops-runtime.allowList" $allow.usernames)
  "identity-revocation-guard" (toString $guard.enabled)
  "identity-revocation-guard-max" (toString (int64 $guard.max))
  "identity-revocation-guard-window" $guard.window
  "identity-revocation-guard-settle" $guard.settle
  "identity-revocation-guard-confirm" $guard.confirm
  "identity-backend" $v.identity.backend
  "identity-access-entries-cluster-name" $entries.clusterName
  "identity-access-entries-namespace" ($entries.namespace | default "kube-system")
  "kops-namespaces" (join "," $v.kops.namespaces)
  "kops-control-plane" (toString $v.kops.controlPlane)
  | toJson | replace "$" "$$" }}
{{- end }}

{{- define "gitops-runtime.milliseconds" -}}
{{- $total := 0.0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
{{- $unit := get (dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000) (regexFind "[a-z]+" .) }}
{{- $total = addf $total (mulf (regexFind "[0-9.]+" .) $unit) }}
{{- end }}
{{- int64 $total }}
{{- end }}

{{/* What the schema cannot say. */}}
{{- define "gitops-runtime.check" -}}
{{- $v := .Values }}
{{- if and $v.milo.kubeconfigSecret.name $v.milo.kubeconfigPath }}
{{- fail "set only one of milo.kubeconfigSecret.name and milo.kubeconfigPath" }}
{{- end }}
{{- if and $v.webhook.certificate.existingSecret $v.webhook.certificate.certManager.enabled }}
{{- fail "set only one of webhook.certificate.existingSecret and webhook.certificate.certManager.enabled" }}
{{- end }}
{{- if and (not $v.leaderElection.enabled) (gt (int $v.operator.replicas) 1) }}
{{- fail "operator.replicas above 1 needs leaderElection.enabled" }}
{{- end }}
{{- if and $v.operator.priorityClassQuota (not $v.operator.priorityClassName) }}
{{- fail "operator.priorityClassQuota needs operator.priorityClassName" }}
{{- end }}
{{- if and (not $v.metrics.enabled) (or $v.metrics.serviceMonitor.enabled $v.metrics.alerts.enabled) }}
{{- fail "metrics.serviceMonitor and metrics.alerts need metrics.enabled" }}
{{- end }}
{{- if and $v.featureGates.KopsBootstrap (not $v.kops.namespaces) }}
{{- fail "featureGates.KopsBootstrap needs kops.namespaces: list those of your Clusters, where it may then read and write every Secret. [\"*\"] means the whole cluster" }}
{{- end }}
{{- if and (has "*" $v.kops.namespaces) (gt (len $v.kops.namespaces) 1) }}
{{- fail "kops.namespaces has \"*\", which means the whole cluster, beside other namespaces: keep one or the other" }}
{{- end }}
{{- $ports := list (int $v.health.port) (ternary (int $v.metrics.port) -1 $v.metrics.enabled) (ternary (int $v.webhook.port) -2 $v.webhook.enabled) }}
{{- if ne (len (uniq $ports)) 3 }}
{{- fail "health.port, metrics.port and webhook.port must differ" }}
{{- end }}
{{- $lease := include "gitops-runtime.milliseconds" $v.leaderElection.leaseDuration | int64 }}
{{- $renew := include "gitops-runtime.milliseconds" $v.leaderElection.renewDeadline | int64 }}
{{- $retry := include "gitops-runtime.milliseconds" $v.leaderElection.retryPeriod | int64 }}
{{- if or (gt $lease 86400000) (le $lease $renew) (le (mul $renew 10) (mul $retry 12)) (lt $retry 10) }}
{{- fail "leaderElection needs 24h >= leaseDuration > renewDeadline > 1.2 x retryPeriod, and retryPeriod >= 10ms" }}
{{- end }}
{{- $lifetime := include "gitops-runtime.milliseconds" $v.webhook.certificate.lifetime | int64 }}
{{- if and $v.webhook.enabled $v.webhook.certificate.certManager.enabled (lt $lifetime 3600000) }}
{{- fail "webhook.certificate.lifetime must be at least 1h, which is the least that cert-manager issues" }}
{{- end }}
{{- if lt $lifetime 15000 }}
{{- fail "webhook.certificate.lifetime must be at least 15s" }}
{{- end }}
{{- $settings := include "gitops-runtime.settings" . | fromJson }}
{{- if and (ne (get $settings "identity-backend") "aws-auth") (not (get $settings "identity-access-entries-cluster-name")) }}
{{- fail (printf "identity.backend=%s needs identity.accessEntries.clusterName, the name of the EKS cluster" $v.identity.backend) }}
{{- end }}
{{- range $v.operator.extraEnv }}
{{- if hasKey $settings (.name | toString | lower | replace "_" "-") }}
{{- fail (printf "operator.extraEnv sets %s, which the flag of that name overrides: use its value in the chart" .name) }}
{{- end }}
{{- end }}
{{- include "gitops-runtime.checkMappings" . }}
{{- include "gitops-runtime.checkDroppedValues" . }}
{{- end }}
