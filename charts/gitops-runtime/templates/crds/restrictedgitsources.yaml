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
    - jsonPath: .status.applications.total
      name: Apps
      type: integer
    - jsonPath: .status.applications.failing
      name: Failing
      type: integer
    - jsonPath: .status.suspended
      name: Suspended
      type: boolean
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
                    name:
                      description: >-
                        Limits a cluster-scoped entry to the objects of this name, which may be a glob.
                        It needs Argo CD 3.3.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              clusterResourceWhitelist:
                description: The cluster-scoped kinds that they may deploy. Absent means none.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      description: >-
                        Limits a cluster-scoped entry to the objects of this name, which may be a glob.
                        It needs Argo CD 3.3.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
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
                  x-kubernetes-preserve-unknown-fields: true
                minItems: 1
                type: array
              namespaceResourceBlacklist:
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      description: >-
                        Limits a cluster-scoped entry to the objects of this name, which may be a glob.
                        It needs Argo CD 3.3.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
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
                    name:
                      description: >-
                        Limits a cluster-scoped entry to the objects of this name, which may be a glob.
                        It needs Argo CD 3.3.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              project:
                description: >-
                  More fields of the team's AppProject. One that is absent is left to be edited
                  by hand.
                properties:
                  description:
                    maxLength: 255
                    type: string
                  destinationServiceAccounts:
                    description: The service accounts that syncs run as, if impersonation is on in Argo CD.
                    items:
                      properties:
                        defaultServiceAccount:
                          type: string
                        namespace:
                          type: string
                        server:
                          type: string
                      required:
                      - defaultServiceAccount
                      - server
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  orphanedResources:
                    description: Turns on Argo CD's search for resources that belong to no Application.
                    properties:
                      ignore:
                        items:
                          properties:
                            group:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      warn:
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  roles:
                    description: Who may do what in Argo CD with the team's Applications.
                    items:
                      properties:
                        description:
                          type: string
                        groups:
                          description: The single sign-on groups that have this role.
                          items:
                            type: string
                          type: array
                        name:
                          type: string
                        policies:
                          description: Each of the form "p, proj:SOURCE:ROLE, RESOURCE, ACTION, SOURCE/OBJECT, allow".
                          items:
                            type: string
                          type: array
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  signatureKeys:
                    description: >-
                      The GnuPG keys, one of which must have signed what the team's Applications
                      deploy.
                    items:
                      properties:
                        keyID:
                          type: string
                      required:
                      - keyID
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  syncWindows:
                    description: When the team's Applications may sync.
                    items:
                      properties:
                        andOperator:
                          type: boolean
                        applications:
                          items:
                            type: string
                          type: array
                        clusters:
                          items:
                            type: string
                          type: array
                        description:
                          maxLength: 255
                          type: string
                        duration:
                          description: How long it lasts, such as 1h30m.
                          type: string
                        kind:
                          description: Either allow or deny.
                          type: string
                        manualSync:
                          type: boolean
                        namespaces:
                          items:
                            type: string
                          type: array
                        schedule:
                          description: When the window opens, as five cron fields.
                          type: string
                        timeZone:
                          type: string
                      required:
                      - duration
                      - kind
                      - schedule
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
              suspend:
                description: Stops every sync of the team, manual ones too, and deletes nothing.
                type: boolean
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
              applications:
                description: >-
                  The team's Applications, if it has any. While they keep changing, this may lag
                  by 30 seconds.
                properties:
                  failing:
                    description: How many have an error or a failed sync, or are Degraded.
                    format: int64
                    type: integer
                  failures:
                    description: The first five of those, by name.
                    items:
                      properties:
                        message:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - message
                      - name
                      - namespace
                      type: object
                    type: array
                  health:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: How many have each health.
                    type: object
                  sync:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: How many have each sync status.
                    type: object
                  total:
                    format: int64
                    type: integer
                required:
                - failing
                - health
                - sync
                - total
                type: object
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
              suspended:
                description: True while the window that stops all syncs is on the projects.
                type: boolean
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
