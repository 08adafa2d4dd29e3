featureGates:
  GitSources: false
  Compliance: false
operator:
  replicas: 2
  logFormat: json
  priorityClassName: system-cluster-critical
metrics:
  enabled: true
  # A held revocation leaves someone their access, so its alert must reach a person. With the Prometheus operator,
  # set both to true, and give both the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
identity:
  mappings:
    # A way back in that no GitOps prune can delete.
    - name: break-glass
      arn: arn:aws:iam::111122223333:role/break-glass
      username: break-glass:{{SessionName}}
      groups: [system:masters]
