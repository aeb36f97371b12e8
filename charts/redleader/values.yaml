# Set redis.urls, or redis.bundled.enabled. `make docs` copies these comments to docs/values.md.

redis:
  # -- 1 to 9 servers, Sentinel groups or Clusters; see docs/redis.md. Each is a URL with no password,
  # or a map of `url`, `auth`, `sentinelAuth` and `tls` that overrides the values below. There, `""`
  # turns a value off
  urls: []
  auth:
    # -- The Secret with the password. Without it, bundled servers get a generated one
    existingSecret: ""
    # -- Its key
    passwordKey: password
  sentinelAuth:
    # -- The Secret for Sentinels that have a password of their own
    existingSecret: ""
    # -- Its key
    passwordKey: password
  tls:
    # -- The Secret with the CA to trust, in place of the image's CAs
    caSecret: ""
    # -- Its key
    caKey: ca.crt
    # -- A Secret with a client certificate, in `tls.crt` and `tls.key`
    certSecret: ""

  bundled:
    # -- Run three servers with no replication and no disk; see docs/install.md. The values from `image` to
    # `topologySpreadConstraints` below also exist under `redis.bundled`, for these pods
    enabled: false
    # -- How long the cluster's DNS may give a pod's old address. A rollout waits that long
    dnsCacheSeconds: 30
    # -- Existing namespaces whose pods may use the servers too. They can then disturb every election
    clientNamespaces: []
    networkPolicy:
      # -- Admit only this release's pods and `clientNamespaces`
      enabled: true
    image:
      repository: docker.io/library/redis
      tag: "8.8.0"
      digest: ""
      pullPolicy: IfNotPresent
    podAnnotations: {}
    podLabels: {}
    podSecurityContext:
      runAsNonRoot: true
      runAsUser: 999
      runAsGroup: 999
      seccompProfile:
        type: RuntimeDefault
    securityContext: &securityContext
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    resources:
      requests:
        cpu: 20m
        memory: 32Mi
      limits:
        memory: 128Mi
    priorityClassName: ""
    nodeSelector: {}
    tolerations: []
    affinity: {}
    topologySpreadConstraints: &spread
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor

# -- Existing namespaces to watch, with a Role in each. Empty means all. The webhook, `kinds` and
# `watchNodes` still need a ClusterRole
watchNamespaces: []
# -- Further kinds of workload, each with `group`, `kind` and `resource`; see docs/annotations.md
kinds: []
# -- Take cordons and nodes' labels into account; see docs/warm-standbys.md
watchNodes: false
# -- Point Services at the active pod. With this right, the controller could redirect any Service
endpointSlices: false
webhook:
  # -- The webhook that keeps a singleton from running two pods, and adds guards; see docs/singletons.md
  enabled: true
# -- How long a crashed controller holds up the next
lease: 5s
# -- What Redis keys start with, in ASCII with no spaces
prefix: redleader
# -- `text` or `json`
logFormat: json
# -- `error`, `warn`, `info` or `debug`
logLevel: info
# -- This cluster's name among several, in ASCII with no spaces; see docs/sites.md. It needs `redis.urls`
site: ""
# -- Required with a site: `auto` or `manual`
failover: ""
# -- The number of controllers
replicaCount: 2

image:
  # -- No image is published, so set your own. A packaged chart has that done
  repository: redleader
  # -- In quotes. Empty means the chart's version
  tag: ""
  # -- It wins over the tag
  digest: ""
  # -- As in any pod
  pullPolicy: IfNotPresent
# -- As in any pod
podAnnotations: {}
# -- As in any pod
podLabels: {}
# -- On OpenShift, set `runAsUser` and `runAsGroup` to `null`
# @default -- passes `restricted`
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
# -- As in any container
# @default -- a read-only root
securityContext: *securityContext
# -- Set no CPU limit, because throttling delays renewals. Memory grows with the watched pods
# @default -- a limit of 512Mi
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi
# -- As in any pod
priorityClassName: ""
# -- As in any pod
nodeSelector: {}
# -- As in any pod
tolerations: []
# -- As in any pod
affinity: {}
# -- A constraint with no `labelSelector` selects these pods
# @default -- over the nodes
topologySpreadConstraints: *spread

# -- The controller's probe
# @default -- `/healthz`
livenessProbe:
  httpGet:
    path: /healthz
    port: http
  periodSeconds: 10
  timeoutSeconds: 6
# -- The controller's probe
# @default -- `/readyz`
readinessProbe:
  httpGet:
    path: /readyz
    port: http
  periodSeconds: 3
  timeoutSeconds: 3
# -- For the controller and its check
extraEnv: []
# -- For the same
extraVolumes: []
# -- For the same
extraVolumeMounts: []
# -- The Deployment's strategy
# @default -- one new pod at a time
strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0
podDisruptionBudget:
  # -- A budget for the controllers
  enabled: true
  # -- If you set `podDisruptionBudget.minAvailable`, that replaces this
  maxUnavailable: 1

serviceAccount:
  # -- Create the controller's ServiceAccount
  create: true
  # -- Empty means the release's name
  name: ""
  # -- Its annotations
  annotations: {}
rbac:
  # -- With `false`, grant the rights that SECURITY.md lists yourself
  create: true
service:
  # -- The Service for the routes and metrics, which have no authentication
  type: ClusterIP
  # -- Its port
  port: 4040
  # -- Its annotations
  annotations: {}
networkPolicy:
  # -- A NetworkPolicy for the controllers. The webhook's port stays open, because no selector matches
  # the API server, and so does the guards' port
  enabled: false
  # -- Who may then reach the routes and metrics, as in a rule's `from`. Name your Prometheus here
  from: []
  # -- Egress rules. Empty means anywhere. Otherwise allow DNS, the API server, your own servers and any
  # probed pods
  egress: []

serviceMonitor:
  # -- For the Prometheus operator; see docs/monitoring.md
  enabled: false
  # -- Labels that your Prometheus selects
  labels: {}
  # -- The time between scrapes
  interval: 15s
prometheusRule:
  # -- The alerts; see docs/runbook.md
  enabled: false
  # -- Labels that your Prometheus selects
  labels: {}
  # -- The label matchers of the controllers' series. Empty means the ServiceMonitor's
  selector: ""
  # -- Names of alerts to leave out
  disabledAlerts: []
  # -- Where the runbook is served. Each alert links to its section
  runbookUrl: ""
grafanaDashboard:
  # -- A ConfigMap for Grafana's sidecar
  enabled: false
  # -- Labels that the sidecar selects
  labels:
    grafana_dashboard: "1"
  # -- Its annotations
  annotations: {}

# -- Pull Secrets for every pod
imagePullSecrets: []
# -- Labels for every object
commonLabels: {}
# -- Replaces the chart's name in the objects' names
nameOverride: ""
# -- Replaces the whole name. A name of over 46 characters is cut, and ends in a hash
fullnameOverride: ""
