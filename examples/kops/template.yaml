apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KopsConfigTemplate
metadata:
  name: nodes
  namespace: default
spec:
  template:
    spec:
      userDataFrom:
        secretKeyRef:
          name: nodes-user-data
          key: value
      expectedClusterName: prod.example.com
      expectedInstanceGroup: nodes
