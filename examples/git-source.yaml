apiVersion: codefresh.io/v1beta1
kind: RestrictedGitSource
metadata:
  name: payments
  namespace: gitops-runtime # Argo CD's namespace: gitSources.argocdNamespace
spec:
  sourceNamespace: cf-payments
  source:
    repoURL: https://git.example/payments/apps.git
    path: .
  syncPolicy:
    automated:
      selfHeal: true
  destinations:
    - server: https://kubernetes.default.svc
      namespace: payments-*
  sourceRepos:
    - https://git.example/payments/*
