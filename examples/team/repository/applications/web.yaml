apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web # Argo CD puts it in the source namespace
spec:
  project: shop # the source's name
  source:
    repoURL: https://git.example/shop/deploy.git
    path: web
  destination:
    server: https://kubernetes.default.svc
    namespace: shop-web
  syncPolicy:
    automated:
      prune: true
    syncOptions:
      - CreateNamespace=true
