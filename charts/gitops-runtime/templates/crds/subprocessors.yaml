{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "Compliance")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "subprocessors.compliance.miloapis.com" "labels" (dict) "annotations" (dict "discovery.miloapis.com/parent-contexts" "Platform")) }}
spec:
  group: compliance.miloapis.com
  names:
    categories:
    - compliance
    kind: Subprocessor
    plural: subprocessors
    singular: subprocessor
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.vendorRef
      name: Vendor
      type: string
    - jsonPath: .status.disclosure.displayName
      name: Display Name
      type: string
    - jsonPath: .status.disclosure.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The public face of a Vendor.
        properties:
          spec:
            description: Written by the operator.
            properties:
              vendorRef:
                description: >-
                  The Vendor's name. The operator manages only Subprocessors whose own name this
                  is.
                type: string
            required:
            - vendorRef
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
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
              disclosure:
                description: All that the public sees of a Vendor.
                properties:
                  countryOfIncorporation:
                    type: string
                  dataCategories:
                    items:
                      enum:
                      - identity
                      - authentication
                      - telemetry
                      - billing
                      - user-content
                      - access-logs
                      - audit-trail
                      type: string
                    type: array
                  displayName:
                    type: string
                  effectiveDate:
                    format: date-time
                    type: string
                  legalEntity:
                    type: string
                  phase:
                    enum:
                    - Draft
                    - Active
                    type: string
                  processingRegions:
                    items:
                      type: string
                    type: array
                  purpose:
                    type: string
                  transferMechanism:
                    enum:
                    - SCCs
                    - AdequacyDecision
                    - BCRs
                    type: string
                  website:
                    type: string
                required:
                - countryOfIncorporation
                - dataCategories
                - displayName
                - legalEntity
                - phase
                - purpose
                - transferMechanism
                type: object
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Subprocessor
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
