{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}
{{- if and .Values.crds.enabled .Values.kops.controlPlane (include "gitops-runtime.runsHere" (list . "KopsBootstrap")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "gitops-runtime.crdMetadata" (dict "root" . "name" "kopscontrolplanes.controlplane.cluster.x-k8s.io" "labels" (dict "cluster.x-k8s.io/v1beta1" "v1beta1" "cluster.x-k8s.io/v1beta2" "v1beta1" "clusterctl.cluster.x-k8s.io" "") "annotations" (dict)) }}
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: KopsControlPlane
    plural: kopscontrolplanes
    singular: kopscontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.initialized
      name: Initialized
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
        description: Tells Cluster API that kOps manages a Cluster's control plane.
        properties:
          spec:
            default: {}
            description: Empty, since kOps manages the control plane.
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
              externalManagedControlPlane:
                description: >-
                  The control plane has no Machines. Cluster API drains a worker only if it is
                  told so.
                type: boolean
              initialization:
                description: What contract v1beta2 reads.
                properties:
                  controlPlaneInitialized:
                    description: The control plane has been up. It never goes back to false.
                    type: boolean
                type: object
              initialized:
                description: The control plane has been up (contract v1beta1). It never goes back to false.
                type: boolean
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ready:
                description: Set together with initialized (contract v1beta1).
                type: boolean
              systemEndpoints:
                description: Written by kOps' own controller, and kept as it is.
                items:
                  properties:
                    endpoint:
                      description: A host name or address.
                      type: string
                    scope:
                      description: internal or external.
                      type: string
                    type:
                      description: kube-apiserver or kops-controller.
                      type: string
                  required:
                  - endpoint
                  - scope
                  - type
                  type: object
                type: array
              warnings:
                description: What is permitted, but may not do what was meant.
                items:
                  type: string
                type: array
            type: object
        title: KopsControlPlane
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
