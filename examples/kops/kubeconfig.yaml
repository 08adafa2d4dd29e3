# For a Cluster API that runs inside the cluster whose nodes it manages. It holds no credential:
# Cluster API opens these paths in its own pod, and so acts with the rights in drain-rights.yaml.
apiVersion: v1
kind: Secret
metadata:
  name: prod-kubeconfig
  namespace: default
  labels:
    cluster.x-k8s.io/cluster-name: prod
type: cluster.x-k8s.io/secret
stringData:
  value: |
    apiVersion: v1
    kind: Config
    current-context: prod
    contexts:
      - name: prod
        context: {cluster: prod, user: own-pod}
    clusters:
      - name: prod
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: own-pod
        user:
          tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
