{{- /*
While a gate is off, a kept CRD would take objects that nothing acts on. The CRD is the policy's
parameter, so the policy stays silent where the kind is absent or is another controller's.
*/}}
{{- if and (include "gitops-runtime.forHost" .) .Values.crds.denyWhenGateOff }}
{{- range $gate, $crds := .Files.Get "files/crds-by-gate.json" | fromJson }}
{{- range $crd := ternary list $crds (get $.Values.featureGates $gate) }}
{{- $name := splitn "." 2 $crd }}
{{- $metadata := include "gitops-runtime.metadata" (dict "root" $ "suffix" (printf "-%s-off" $name._0) "cluster" true) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ $name._1 }}]
        apiVersions: ["*"]
        resources: [{{ $name._0 }}]
        operations: [CREATE]
  validations:
    - expression: "params.metadata.?labels[?'gitops-runtime.io/release'].orValue('') != '{{ include "gitops-runtime.releaseId" $ }}'"
      message: the feature gate {{ $gate }} is off, so nothing would act on this object; set featureGates.{{ $gate }}=true in the Helm release {{ $.Release.Namespace }}/{{ $.Release.Name }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ (fromYaml $metadata).metadata.name }}
  validationActions: [Deny]
  paramRef:
    name: {{ $crd }}
    parameterNotFoundAction: Allow
{{- end }}
{{- end }}
{{- end }}
