{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "gitops-runtime.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "gitops-runtime.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # No selector can name the API server or the kubelet.
    - ports:
        - port: {{ int .Values.health.port }}
        {{- if .Values.webhook.enabled }}
        - port: {{ int .Values.webhook.port }}
        {{- end }}
    {{- if .Values.metrics.enabled }}
    - ports:
        - port: {{ int .Values.metrics.port }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
