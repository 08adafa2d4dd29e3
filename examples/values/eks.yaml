featureGates:
  GitSources: false
  Compliance: false
operator:
  replicas: 2
  logFormat: json
  priorityClassName: system-cluster-critical
identity:
  mappings:
    # A way back in that no GitOps prune can delete.
    - name: break-glass
      arn: arn:aws:iam::111122223333:role/break-glass
      username: break-glass:{{SessionName}}
      groups: [system:masters]
