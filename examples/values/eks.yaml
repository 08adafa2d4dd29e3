featureGates:
  GitSources: false
  Compliance: false
operator:
  replicas: 2
  logFormat: json
  priorityClassName: system-cluster-critical
identity:
  # A prune of more than five mappings is held until someone confirms it.
  revocationGuard:
    enabled: true
  mappings:
    # A way back in that no GitOps prune can delete.
    - name: break-glass
      arn: arn:aws:iam::111122223333:role/break-glass
      username: break-glass:{{SessionName}}
      groups: [system:masters]
