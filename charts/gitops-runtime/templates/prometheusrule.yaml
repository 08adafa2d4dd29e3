{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.metrics.alerts.enabled }}
{{- $ours := printf `namespace="%s", job="%s"` .Release.Namespace (include "gitops-runtime.serviceName" (list . "metrics")) }}
{{- /* Every alert keeps the label namespace, by which an AlertmanagerConfig routes it. */}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "gitops-runtime.metadata" (dict "root" . "labels" .Values.metrics.alerts.labels) }}
spec:
  groups:
    - name: gitops-runtime
      rules:
        - alert: GitopsRuntimeNoLeader
          expr: max by (namespace, plane) (gitops_runtime_leader{ {{- $ours }}, plane=~"{{ join "|" .Values.metrics.alerts.leaderPlanes }}"}) == 0 or absent(gitops_runtime_debug_mode{ {{- $ours -}} })
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica leads, or none is running, so nothing is reconciled.
        - alert: GitopsRuntimeDebugLeftOn
          expr: max by (namespace) (gitops_runtime_debug_mode{ {{- $ours -}} }) == 1
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: The pod has been idle in debug mode for an hour. Set operator.debug=false.
        - alert: GitopsRuntimeMiloUnreachable
          expr: max by (namespace) (gitops_runtime_control_plane_reachable{ {{- $ours }}, plane="milo"}) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Milo does not answer, or refuses the credentials, so disclosures are not kept current.
        - alert: GitopsRuntimeAwsAuthBroken
          expr: max by (namespace, key) (gitops_runtime_aws_auth_unparsable{ {{- $ours -}} }) == 1
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: A key of kube-system/aws-auth cannot be parsed. See the Events on it.
        - alert: GitopsRuntimeRevocationsHeld
          expr: max by (namespace) (gitops_runtime_revocations_held{ {{- $ours -}} }) > 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: The revocation guard holds a loss of access, so those people still have it. Undo the change, or confirm as the RevocationsHeld Event on kube-system/aws-auth says.
        - alert: GitopsRuntimeAccessEntryStuck
          expr: max by (namespace) (gitops_runtime_access_entry_deletions_stuck{ {{- $ours -}} }) > 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: An AccessEntry that was revoked has not gone, so its access still works. See the DeletionStuck Event on kube-system/aws-auth, and ACK's log.
        - alert: GitopsRuntimeNewForeignAdmin
          {{- $admins := printf `max by (namespace) (gitops_runtime_identities{%s, owner="foreign", admin="true"})` $ours }}
          expr: {{ $admins }} > min_over_time({{ $admins }}[1h:1m])
          labels:
            severity: warning
          annotations:
            summary: In the last hour, the cluster has gained an admin that no mapping asks for. See the ForeignAdmin or Released Event on kube-system/aws-auth.
{{- end }}
