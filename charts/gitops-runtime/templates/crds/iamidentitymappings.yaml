{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "IdentityMappings")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "iamidentitymappings.iamauthenticator.k8s.aws" "labels" (dict) "annotations" (dict)) }}
spec:
  group: iamauthenticator.k8s.aws
  names:
    categories:
    - gitops-runtime
    kind: IAMIdentityMapping
    plural: iamidentitymappings
    singular: iamidentitymapping
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.arn
      name: ARN
      type: string
    - jsonPath: .spec.username
      name: Username
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One entry of kube-system/aws-auth.
        properties:
          spec:
            description: Who an IAM principal is in this cluster.
            properties:
              arn:
                description: An IAM role, IAM user, federated user or root user.
                maxLength: 2048
                minLength: 1
                type: string
              expiresAt:
                description: >-
                  When the entry is revoked, such as 2030-01-31T18:00:00Z. Moving it forward
                  grants the access again.
                format: date-time
                type: string
              groups:
                description: The Kubernetes groups.
                items:
                  type: string
                type: array
              username:
                description: The Kubernetes user name. It may hold the authenticator's placeholders.
                type: string
            required:
            - arn
            - username
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              canonicalARN:
                description: The ARN as aws-iam-authenticator's own controller records it.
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ownedEntry:
                description: Identifies the entry that this mapping owns. Absent when it owns none.
                type: string
              userID:
                description: Not set by this operator.
                type: string
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
              writtenARN:
                description: The ARN as it stands in aws-auth.
                type: string
            type: object
        required:
        - spec
        title: IAMIdentityMapping
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
