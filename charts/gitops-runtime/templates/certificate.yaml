{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.webhook.enabled }}
{{- $certificate := .Values.webhook.certificate }}
{{- $service := include "gitops-runtime.serviceName" (list . "webhook") }}
{{- if $certificate.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "gitops-runtime.metadata" (dict "root" . "name" $service) }}
spec:
  secretName: {{ include "gitops-runtime.mountedCertificate" . }}
  commonName: gitops-runtime webhook
  dnsNames: [{{ $service }}.{{ .Release.Namespace }}.svc]
  duration: {{ $certificate.lifetime }}
  issuerRef:
    {{- $certificate.certManager.issuerRef | default (dict "kind" "Issuer" "name" $service) | toYaml | nindent 4 }}
{{- if not $certificate.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "gitops-runtime.metadata" (dict "root" . "name" $service) }}
spec:
  selfSigned: {}
{{- end }}
{{- else if not $certificate.existingSecret }}
# The operator fills this in. It is rendered so that uninstalling removes it.
apiVersion: v1
kind: Secret
{{ include "gitops-runtime.metadata" (dict "root" . "name" $service "labels" (dict "gitops-runtime.io/webhook-certificate" "1")) }}
type: Opaque
{{- end }}
{{- end }}
