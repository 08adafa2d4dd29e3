{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "KopsBootstrap")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "kopsconfigs.bootstrap.cluster.x-k8s.io" "labels" (dict "cluster.x-k8s.io/v1beta1" "v1beta1" "cluster.x-k8s.io/v1beta2" "v1beta1" "clusterctl.cluster.x-k8s.io" "") "annotations" (dict)) }}
spec:
  group: bootstrap.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: KopsConfig
    plural: kopsconfigs
    singular: kopsconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.instanceGroup
      name: Group
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].status
      name: Up To Date
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Bootstrap data for one Machine or MachinePool.
        properties:
          spec:
            default: {}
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
          status:
            default:
              observedGeneration: -1
            properties:
              clusterName:
                description: The kOps cluster of the script being served.
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dataSecretName:
                type: string
              initialization:
                properties:
                  dataSecretCreated:
                    description: The bootstrap data exists (contract v1beta2).
                    type: boolean
                type: object
              instanceGroup:
                type: string
              nodeupConfigHash:
                description: The node configuration that the script insists on.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ready:
                description: The bootstrap data exists (contract v1beta1).
                type: boolean
              userDataDigest:
                description: The SHA-256 of the script.
                type: string
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
            type: object
        title: KopsConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
