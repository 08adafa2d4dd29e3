{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "KopsBootstrap")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "kopsconfigtemplates.bootstrap.cluster.x-k8s.io" "labels" (dict "cluster.x-k8s.io/v1beta1" "v1beta1" "cluster.x-k8s.io/v1beta2" "v1beta1" "clusterctl.cluster.x-k8s.io" "") "annotations" (dict)) }}
spec:
  group: bootstrap.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: KopsConfigTemplate
    plural: kopsconfigtemplates
    singular: kopsconfigtemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: The KopsConfig that each Machine of a MachineDeployment gets.
        properties:
          spec:
            default:
              template: {}
            description: Cluster API copies this for each Machine.
            properties:
              template:
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: Which of kOps' scripts to serve, and what it must be.
                    properties:
                      expectedClusterName:
                        description: Refuse a script made for another kOps cluster.
                        type: string
                      expectedInstanceGroup:
                        description: Refuse a script made for another instance group.
                        type: string
                      maxSizeBytes:
                        description: Refuse a larger script. Absent means 16384, which is EC2's limit.
                        format: int32
                        maximum: 1048576.0
                        minimum: 1.0
                        type: integer
                      userDataFrom:
                        description: Absent means the key `value` of the Secret `CLUSTER-kops-user-data`.
                        properties:
                          configMapKeyRef:
                            properties:
                              key:
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          secretKeyRef:
                            properties:
                              key:
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of secretKeyRef and configMapKeyRef
                          rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                    type: object
                type: object
            required:
            - template
            type: object
        title: KopsConfigTemplate
        type: object
    served: true
    storage: true
{{- end }}
