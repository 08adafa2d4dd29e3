{{- include "gitops-runtime.completeValues" . }}
{{- if and .Values.rbac.create .Values.webhook.enabled (include "gitops-runtime.forHost" .) }}
{{- $name := include "gitops-runtime.fullname" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-webhook
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Keep the caBundle of the release's own webhook current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-webhook
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-webhook
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- if not (include "gitops-runtime.mountedCertificate" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-certificate
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
rules:
  # Issue and renew the webhook's certificate, and share it between replicas.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "gitops-runtime.serviceName" (list . "webhook") }}]
    verbs: [get, list, watch, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-certificate
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gitops-runtime.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-certificate
subjects:
  - kind: ServiceAccount
    name: {{ include "gitops-runtime.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
