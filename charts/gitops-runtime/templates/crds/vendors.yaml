{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "Compliance")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "vendors.compliance.miloapis.com" "labels" (dict) "annotations" (dict "discovery.miloapis.com/parent-contexts" "Platform")) }}
spec:
  group: compliance.miloapis.com
  names:
    categories:
    - compliance
    kind: Vendor
    plural: vendors
    singular: vendor
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.displayName
      name: Display Name
      type: string
    - jsonPath: .spec.legalEntity
      name: Legal Entity
      type: string
    - jsonPath: .spec.countryOfIncorporation
      name: Country
      type: string
    - jsonPath: .spec.complianceProfile.phase
      name: Profile Phase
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
        description: A company that works for the platform.
        properties:
          spec:
            description: >-
              A company that works for the platform. With an Active profile it is disclosed
              as a Subprocessor.
            properties:
              complianceProfile:
                description: How the vendor handles personal data.
                properties:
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
                    minItems: 1
                    type: array
                  dataSubjectTypes:
                    description: Never disclosed.
                    items:
                      enum:
                      - organization-admin
                      - consumer
                      - platform-staff
                      type: string
                    type: array
                  dpaReference:
                    description: Never disclosed.
                    maxLength: 2048
                    type: string
                  effectiveDate:
                    description: A date in the future does not delay disclosure.
                    format: date-time
                    type: string
                  phase:
                    default: Draft
                    description: Only an Active profile is disclosed.
                    enum:
                    - Draft
                    - Active
                    type: string
                  processingRegions:
                    items:
                      type: string
                    type: array
                  purpose:
                    maxLength: 1000
                    type: string
                  riskTier:
                    description: Never disclosed.
                    enum:
                    - Low
                    - Medium
                    - High
                    - Critical
                    type: string
                  transferMechanism:
                    enum:
                    - SCCs
                    - AdequacyDecision
                    - BCRs
                    type: string
                required:
                - dataCategories
                - purpose
                - riskTier
                - transferMechanism
                type: object
              countryOfIncorporation:
                description: Two capitals, as in ISO 3166-1.
                pattern: ^[A-Z]{2}$
                type: string
              displayName:
                maxLength: 256
                type: string
              legalEntity:
                maxLength: 512
                type: string
              website:
                maxLength: 2048
                type: string
            required:
            - countryOfIncorporation
            - displayName
            - legalEntity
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              subprocessorRef:
                description: The name of the Subprocessor, while there is one.
                type: string
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Vendor
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
