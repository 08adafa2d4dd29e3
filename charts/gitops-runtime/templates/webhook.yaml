{{- include "gitops-runtime.completeValues" . }}
{{- if and (include "gitops-runtime.forHost" .) .Values.webhook.enabled }}
{{- $rules := list }}
{{- range $gate, $controller := include "gitops-runtime.gates" . | fromJson }}
{{- if and (get $.Values.featureGates $gate) $controller.validates }}
{{- $rules = append $rules (merge (dict "operations" (list "CREATE" "UPDATE") "scope" "*") $controller.validates) }}
{{- end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "gitops-runtime.metadata" (dict "root" . "cluster" true "annotations" .Values.webhook.annotations) }}
webhooks:
  - name: validate.gitops-runtime.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: 5
    # The operator is the only writer of caBundle.
    clientConfig:
      service:
        name: {{ include "gitops-runtime.serviceName" (list . "webhook") }}
        namespace: {{ quote .Release.Namespace }}
        port: {{ int .Values.webhook.port }}
        path: /validate
    # Metadata can be edited, and finalizers removed, even with no pod to ask.
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || has(object.spec) != has(oldObject.spec) || (has(object.spec) && object.spec != oldObject.spec)
    {{- with $rules }}
    rules:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
