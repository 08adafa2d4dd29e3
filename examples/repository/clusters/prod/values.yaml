# The values of the gitops-runtime chart in this cluster.
identity:
  mappings:
    - name: break-glass
      arn: arn:aws:iam::111122223333:role/break-glass-prod
      username: break-glass:{{SessionName}}
      groups: [system:masters]
