featureGates:
  # It needs a Role in kube-system, which Autopilot forbids. GKE has no aws-auth anyway.
  IdentityMappings: false
webhook:
  # The firewall of a private cluster lets the API server reach this port, and not the default.
  port: 10250
