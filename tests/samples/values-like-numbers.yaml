# Text that looks like a number or a boolean, in every place that takes text. Tests also read it without the quotes.
nameOverride: "1"
fullnameOverride: "20260131"
commonLabels: {cost-centre: "1234567", audited: "true"}
featureGates: {KopsBootstrap: true}
image:
  pullSecrets: [{name: "2"}]
operator:
  replicas: 2
  priorityClassName: "3"
  priorityClassQuota: true
  labels: {a: "0"}
  annotations: {a: "-4"}
  podLabels: {sidecar.istio.io/inject: "false"}
  podAnnotations: {prometheus.io/port: "8080"}
  nodeSelector: {spot: "true"}
  podSecurityContext:
    runAsUser: 1000680000
    sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
  tolerations: [{key: "5", value: "true", effect: NoExecute, tolerationSeconds: 30}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference: {matchExpressions: [{key: generation, operator: Gt, values: ["6"]}]}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: "7", whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: "8"}}}
  extraEnv: [{name: A, value: "9"}, {name: B, value: "true"}]
  extraVolumes: [{name: "10", secret: {secretName: "11", optional: true, items: [{key: "12", path: "13"}]}}]
  extraVolumeMounts: [{name: "10", mountPath: /a, subPath: "13", readOnly: true}]
serviceAccount:
  name: "14"
  annotations: {account: "111122223333"}
leaderElection: {namespace: "123", id: "15"}
milo:
  kubeconfigSecret: {name: "16", key: "17"}
metrics:
  enabled: true
  dashboard: {enabled: true, labels: {grafana_dashboard: "1"}}
webhook:
  annotations: {a: "false"}
  certificate: {existingSecret: "18"}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {monitoring: "true"}}}]
gitSources: {argocdNamespace: "123", localClusters: ["19"]}
identity:
  revocationGuard: {confirm: "123456789012"}
  accessEntries: {clusterName: "20260131", namespace: "123"}
kops: {namespaces: ["123"], controlPlane: true}
