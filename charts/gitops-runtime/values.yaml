# docs/values.md and files/defaults.json are generated from this file, the first from the comments that start with "--".

# -- Replaces the chart's name in labels and in the full name.
nameOverride: ""
# -- Replaces the name of the Deployment, the ServiceAccount and the rest.
fullnameOverride: ""
# -- Labels for every object.
commonLabels: {}
# -- Let an upgrade drop values that decide who has access. Without this Helm refuses, as after a forgotten --values.
allowDroppedValues: false

featureGates:
  # -- Confine a team's Git repository in Argo CD.
  GitSources: true
  # -- Keep IAMIdentityMappings in kube-system/aws-auth.
  IdentityMappings: true
  # -- Disclose Vendors as Subprocessors.
  Compliance: true
  # -- Serve kOps bootstrap data to Cluster API. It needs kops.namespaces.
  KopsBootstrap: false

image:
  # -- No image is published: build one with ci/image and push it to a registry of yours.
  repository: localhost/gitops-operator
  # -- A tag, or TAG@sha256:DIGEST. Empty means the chart's appVersion. Quote one that looks like a number.
  tag: ""
  # -- Takes the place of the tag.
  digest: ""
  # -- Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
  # -- A list of {name: SECRET}.
  pullSecrets: []

operator:
  # -- Keep one idle pod for mirrord to attach to. Nothing is reconciled.
  debug: false
  # -- text or json.
  logFormat: text
  # -- A level, or a filter such as info,gitops_operator=debug.
  logLevel: info
  # -- One reconciles; all answer admission requests.
  replicas: 1
  # -- On EKS, set system-cluster-critical.
  priorityClassName: ""
  # -- Add a ResourceQuota for the priority class, which GKE demands for the system classes.
  priorityClassQuota: false
  # -- Use the node's network. Rollouts then stop a pod before starting the next, so that ports do not collide.
  hostNetwork: false
  # -- docs/performance.md says how many objects these cover.
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 256Mi
  # -- For the pod. The default passes the restricted Pod Security Standard.
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  # -- For the container.
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  # -- Labels for the Deployment.
  labels: {}
  # -- Annotations for the Deployment.
  annotations: {}
  # -- Labels for the pod.
  podLabels: {}
  # -- Annotations for the pod.
  podAnnotations: {}
  # -- As in a pod.
  nodeSelector: {}
  # -- As in a pod.
  tolerations: []
  # -- As in a pod.
  affinity: {}
  # -- As in a pod.
  topologySpreadConstraints: []
  # -- More variables for the container.
  extraEnv: []
  # -- More volumes for the pod.
  extraVolumes: []
  # -- More mounts for the container.
  extraVolumeMounts: []

podDisruptionBudget:
  # -- Takes effect above one replica.
  enabled: true
  # -- A number or a percentage.
  maxUnavailable: 1

serviceAccount:
  # -- Make the ServiceAccount.
  create: true
  # -- Empty means the full name.
  name: ""
  # -- Annotations for the ServiceAccount.
  annotations: {}

rbac:
  # -- Make the roles that the enabled gates need.
  create: true

crds:
  # -- Install the CRDs of the enabled gates.
  enabled: true
  # -- Keep CRDs, and so their objects, on uninstall and when a gate is turned off.
  keep: true
  # -- While a gate is off, refuse new objects of a CRD that this release left behind.
  denyWhenGateOff: true

leaderElection:
  # -- Reconcile only while holding a Lease. Turning this off needs a single replica.
  enabled: true
  # -- The Lease's namespace: on Milo if that is set, else on the host. Empty means the kubeconfig context's on Milo, and the release's on the host.
  namespace: ""
  # -- The name of the host's Lease. Empty means the full name.
  id: ""
  # -- How long followers wait for a silent leader.
  leaseDuration: 15s
  # -- How long a leader goes on without a renewal.
  renewDeadline: 10s
  # -- The time between renewals.
  retryPeriod: 2s

milo:
  kubeconfigSecret:
    # -- A Secret with a kubeconfig for Milo. Compliance then runs there.
    name: ""
    # -- The kubeconfig's key. The Secret's other keys are mounted beside it.
    key: kubeconfig
  # -- Instead of the Secret: the path of a kubeconfig in operator.extraVolumeMounts.
  kubeconfigPath: ""
  # -- Set only on the command line: render what Milo needs for this user, and nothing else. See docs/milo.md.
  manifestsForUser: ""
  # -- With manifestsForUser, also render the ProtectedResources and Roles that Milo's IAM needs to let its users in.
  iam: false

health:
  # -- Serves /healthz and /readyz.
  port: 8081

metrics:
  # -- Serve /metrics, with a Service.
  enabled: false
  # -- The port for /metrics.
  port: 8080
  serviceMonitor:
    # -- Add a ServiceMonitor for the Prometheus operator.
    enabled: false
    # -- Labels that your Prometheus selects.
    labels: {}
    # -- The time between scrapes.
    interval: 30s
  alerts:
    # -- Add a PrometheusRule.
    enabled: false
    # -- Labels that your Prometheus selects.
    labels: {}
    # -- The control planes that should have a leader in this cluster. Drop milo if other clusters share it.
    leaderPlanes: [host, milo]
  dashboard:
    # -- Add a ConfigMap with a Grafana dashboard.
    enabled: false
    # -- Labels that Grafana's sidecar selects.
    labels:
      grafana_dashboard: "1"

webhook:
  # -- Refuse bad objects at kubectl apply. The controllers enforce the same rules without it.
  enabled: true
  # -- The port that the API server calls. Private GKE clusters allow 10250.
  port: 9443
  # -- Ignore or Fail: what happens to a request when no pod answers.
  failurePolicy: Ignore
  # -- How long the Service may take to follow its pods. A new pod counts as available, and an old one stops, this much later.
  drainSeconds: 5
  # -- Annotations for the ValidatingWebhookConfiguration.
  annotations: {}
  certificate:
    # -- How long a certificate is valid. It is renewed two thirds through. At least 15s, or 1h with cert-manager.
    lifetime: 8760h
    # -- Serve this Secret's tls.crt and tls.key, and publish its ca.crt, instead of issuing a certificate.
    existingSecret: ""
    certManager:
      # -- Have cert-manager issue the certificate.
      enabled: false
      # -- Empty means a self-signed Issuer that the chart makes.
      issuerRef: {}

networkPolicy:
  # -- Allow traffic to the operator's own ports only. Egress is not limited.
  enabled: false
  # -- The peers that may scrape metrics. Empty means all.
  metricsFrom: []

gitSources:
  # -- Where Argo CD runs, and where sources must be. Empty means the release's namespace. Changing it leaves the projects in the old namespace in force, until you delete them.
  argocdNamespace: ""
  # -- Let teams deploy ApplicationSets, whose generators can leak Argo CD's Secrets.
  allowApplicationSets: false
  # -- Further names and URLs under which Argo CD knows this cluster.
  localClusters:
  # -- Namespaces that no team may use, beside Argo CD's, the release's, kube-system and identity.accessEntries.namespace.
  protectedNamespaces:

identity:
  # -- Take over an aws-auth line that equals a mapping, so that deleting the mapping revokes it.
  adoptExisting: false
  # -- Leave aws-auth alone, and say in each mapping's status what would change. Unset means false.
  dryRun:
  # -- Mappings that need no object: arn, username, and optionally groups, name, onDelete, expiresAt and accessEntryType. Unset means [].
  mappings:
  allow:
    # -- The AWS accounts that an IAMIdentityMapping may name, as patterns with * and ?. Unset allows all, and [] none.
    accounts:
    # -- The same for groups. Once any list is set, a name that starts with system: needs a pattern that does too.
    groups:
    # -- The same for usernames.
    usernames:
  revocationGuard:
    # -- Hold a loss of access that is large or leaves no admin, until it is confirmed.
    enabled: true
    # -- How many revocations may go through within the window with no confirmation.
    max: 5
    # -- The time over which revocations are counted.
    window: 10m
    # -- How long the set of revocations must stay the same before it is judged.
    settle: 10s
    # -- The digest from a RevocationsHeld Event, to let that batch through once. Join several with +.
    confirm: ""
  # -- Where mappings go: aws-auth, both, or access-entries. The last two need ACK's EKS controller.
  backend: aws-auth
  accessEntries:
    # -- The name of the EKS cluster. The operator makes AccessEntries only while it is set.
    clusterName: ""
    # -- Where the AccessEntry objects go, kube-system by default. Whoever can write one there is cluster admin.
    namespace:

kops:
  # -- The namespaces in which KopsBootstrap works, and may read and write every Secret. ["*"] means the whole cluster.
  namespaces: []
  # -- Serve KopsControlPlane too. Without a control plane object, Cluster API's rollouts hang and nodes are not drained.
  controlPlane: true
