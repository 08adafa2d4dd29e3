{{- include "gitops-runtime.completeValues" . }}
{{- /*
While a gate is off, a kept CRD would take objects that nothing acts on, and deleting a mapping
would revoke nothing. The policy denies the one, and warns of the other. The CRD is the policy's
parameter, so the policy stays silent where the kind is absent or is another controller's.

Gates change only the variable "off", never which objects exist: a failed rollback, or kubectl apply
without pruning, would leave behind a policy that denies what has been turned back on.
*/}}
{{- if and (include "gitops-runtime.forHost" .) .Values.crds.denyWhenGateOff }}
{{- $rules := dict }}
{{- $off := dict }}
{{- range $gate, $controller := include "gitops-runtime.gates" . | fromJson }}
{{- $why := printf "the feature gate %s is off, so nothing would act on this object; set featureGates.%s=true in" $gate $gate }}
{{- if get $.Values.featureGates $gate }}
{{- $why = printf "%s runs against Milo, so nothing would act on this object here; create it there, or unset milo.* in" $gate }}
{{- end }}
{{- range $controller.crds }}
{{- $name := splitn "." 2 . }}
{{- $_ := set $rules . (dict "apiGroups" (list $name._1) "apiVersions" (list "*") "resources" (list $name._0) "operations" (list "CREATE") "scope" "*") }}
{{- $_ := set $off . (ternary $why "" (empty (include "gitops-runtime.runsHere" (list $ $gate)))) }}
{{- end }}
{{- end }}
{{- $controlPlanes := "kopscontrolplanes.controlplane.cluster.x-k8s.io" }}
{{- if not (or .Values.kops.controlPlane (get $off $controlPlanes)) }}
{{- $_ := set $off $controlPlanes "kops.controlPlane is off, so nothing would act on this object; set kops.controlPlane=true in" }}
{{- end }}
{{- $mappings := "iamidentitymappings.iamauthenticator.k8s.aws" }}
{{- $deletions := merge (dict "operations" (list "DELETE")) (get $rules $mappings) }}
{{- $notRevoked := "the feature gate IdentityMappings is off, so this deletion revokes nothing until you set featureGates.IdentityMappings=true in" }}
{{- $bindings := list (dict "name" "mapping-deletions" "crd" $mappings "rule" $deletions "action" "Warn") }}
{{- range $crd, $rule := $rules }}
{{- $bindings = append $bindings (dict "name" (first $rule.resources) "crd" $crd "rule" $rule "action" "Deny") }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "gitops-runtime.metadata" (dict "root" . "suffix" "-gates" "cluster" true) }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
  # These are atomic, so the server's defaults are spelled out: otherwise each apply is a change.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      {{- range $rules }}
      - {{ toJson . }}
      {{- end }}
      - {{ toJson $deletions }}
  variables:
    - name: "off"
      expression: {{ printf "%s[params.metadata.name]" (toJson $off) | quote }}
  validations:
    - expression: "variables.off == '' || params.metadata.?labels[?'gitops-runtime.io/release'].orValue('') != '{{ include "gitops-runtime.releaseId" . }}'"
      messageExpression: "(request.operation == 'DELETE' ? '{{ $notRevoked }}' : variables.off) + ' the Helm release {{ .Release.Namespace }}/{{ .Release.Name }}'"
      reason: Forbidden
{{- range $bindings }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "gitops-runtime.metadata" (dict "root" $ "suffix" (print "-" .name) "cluster" true) }}
spec:
  policyName: {{ include "gitops-runtime.fullname" $ }}-gates
  validationActions: [{{ .action }}]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {{ toJson .rule }}
  paramRef:
    name: {{ .crd }}
    parameterNotFoundAction: Allow
{{- end }}
{{- end }}
