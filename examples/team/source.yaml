# The platform team applies this. The team itself commits what is in repository/.
apiVersion: codefresh.io/v1beta1
kind: RestrictedGitSource
metadata:
  name: shop
  namespace: gitops-runtime # Argo CD's namespace: gitSources.argocdNamespace
spec:
  sourceNamespace: cf-shop
  source:
    repoURL: https://git.example/shop/deploy.git
    path: applications
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
  destinations:
    - server: https://kubernetes.default.svc
      namespace: shop-*
  sourceRepos:
    - https://git.example/shop/*
  # The team may create its own namespaces, and no others. This needs Argo CD 3.3.
  clusterResourceWhitelist:
    - group: ""
      kind: Namespace
      name: shop-*
  namespaceResourceBlacklist:
    - group: ""
      kind: ResourceQuota
    - group: ""
      kind: LimitRange
  project:
    description: The online shop
    roles:
      - name: developer
        groups:
          - shop-developers
        policies:
          - p, proj:shop:developer, applications, get, shop/*, allow
          - p, proj:shop:developer, applications, sync, shop/*, allow
          - p, proj:shop:developer, logs, get, shop/*, allow
