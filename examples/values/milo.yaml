featureGates:
  GitSources: false
  IdentityMappings: false
milo:
  kubeconfigSecret:
    name: milo-kubeconfig
leaderElection:
  namespace: milo-system # on Milo
