# The kOps cluster prod.example.com, as Cluster API 1.11 or later sees it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: default
spec:
  controlPlaneEndpoint:
    host: api.internal.prod.example.com
    port: 443
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KopsControlPlane
    name: prod
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AWSCluster
    name: prod
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KopsControlPlane
metadata:
  name: prod
  namespace: default
  labels:
    cluster.x-k8s.io/cluster-name: prod
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: prod
  namespace: default
  annotations:
    cluster.x-k8s.io/managed-by: kops # so the AWS provider creates no network
spec:
  region: eu-central-1
  network:
    vpc:
      id: vpc-0123456789abcdef0
