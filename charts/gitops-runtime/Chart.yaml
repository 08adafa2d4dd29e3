apiVersion: v2
name: gitops-runtime
description: Confines Git sources in Argo CD, maps IAM identities on EKS, discloses vendors on Milo, and serves kOps bootstrap data
type: application
version: 0.1.0
appVersion: "0.1.0"
# The suffix admits provider versions such as 1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
keywords: [argo-cd, eks, aws-auth, milo, kops, cluster-api]
