apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata:
  name: developers
spec:
  arn: arn:aws:iam::111122223333:role/developers
  username: dev:{{SessionName}}
  groups: [developers]
