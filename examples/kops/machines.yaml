apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: nodes
  namespace: default
spec:
  clusterName: prod
  replicas: 2
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: nodes
  template:
    metadata:
      labels:
        cluster.x-k8s.io/deployment-name: nodes
    spec:
      clusterName: prod
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KopsConfigTemplate
          name: nodes
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: nodes
---
# Copy the image, subnet and security group from the launch template that kOps made for the group.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: nodes
  namespace: default
spec:
  template:
    spec:
      instanceType: t3.large
      ami:
        id: ami-0123456789abcdef0
      subnet:
        id: subnet-0123456789abcdef0
      additionalSecurityGroups:
        - id: sg-0123456789abcdef0
      # kops-controller lets a node in by its role and this tag.
      iamInstanceProfile: nodes.prod.example.com
      additionalTags:
        kops.k8s.io/instancegroup: nodes
        KubernetesCluster: prod.example.com
      uncompressedUserData: true
      cloudInit:
        insecureSkipSecretsManager: true
