{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled (include "gitops-runtime.runsHere" (list . "GitSources")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "restrictedgitsources.codefresh.io" "labels" (dict) "annotations" (dict)) }}
spec:
  group: codefresh.io
  names:
    categories:
    - gitops-runtime
    kind: RestrictedGitSource
    plural: restrictedgitsources
    shortNames:
    - rgs
    singular: restrictedgitsource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sourceNamespace
      name: Source Namespace
      type: string
    - jsonPath: .status.sync
      name: Sync
      type: string
    - jsonPath: .status.health
      name: Health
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
        description: A team's Git repository, confined by Argo CD.
        properties:
          spec:
            description: A team's repository of Applications, and what those may deploy.
            properties:
              clusterResourceBlacklist:
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              clusterResourceWhitelist:
                description: The cluster-scoped kinds that they may deploy. Absent means none.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              destinations:
                description: Where the team's Applications may deploy.
                items:
                  description: A cluster, by server or by name, and a namespace. All three are globs.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    server:
                      type: string
                  type: object
                minItems: 1
                type: array
              namespaceResourceBlacklist:
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              namespaceResourceWhitelist:
                description: >-
                  The namespaced kinds that they may deploy. Absent means all, and empty means
                  none.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              source:
                description: An Argo CD source, passed through whole.
                properties:
                  repoURL:
                    type: string
                required:
                - repoURL
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sourceNamespace:
                description: The namespace that holds the team's Applications.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: must be a plain namespace name, not a pattern
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              sourceRepos:
                description: >-
                  The repositories that they may deploy from. Absent means any, and empty means
                  none.
                items:
                  type: string
                type: array
              syncPolicy:
                description: An Argo CD sync policy, passed through whole.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - destinations
            - source
            - sourceNamespace
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              alteredDigest:
                description: >-
                  Set when a mutating policy changed a project, so that it is not written again
                  and again.
                type: string
              argoCDError:
                description: What keeps Argo CD from syncing.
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
              health:
                description: The Application's health.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              prunedDigest:
                description: >-
                  Set when Argo CD's CRD dropped fields, so that they are not written again and
                  again.
                type: string
              sourceNamespace:
                description: The source namespace that is in force.
                type: string
              sync:
                description: The Application's sync status.
                type: string
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: RestrictedGitSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
