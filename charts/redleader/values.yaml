# Set redis.urls, or redis.bundled.enabled. docs/values.md describes every value.

redis:
  # Three independent servers, a Sentinel group or a Cluster. An entry is a URL with no
  # password, or a map whose `auth`, `sentinelAuth` and `tls` replace those below, key by key.
  urls: []
  # - rediss://redleader@redis-0.example.com:6379
  # - url: rediss://redleader@redis-1.example.com:6379
  #   auth: {existingSecret: redis-1-password}
  #   tls: {caSecret: redis-1-ca, certSecret: redis-1-client}
  # - redis+sentinel://sentinel-0:26379/mymaster?addr=sentinel-1:26379&addr=sentinel-2:26379
  # - redis+cluster://node-0:6379?addr=node-1:6379
  auth:
    # With bundled servers and no Secret, the chart makes a password. Argo CD needs a Secret.
    existingSecret: ""
    passwordKey: password
  # For Sentinels that have a password of their own.
  sentinelAuth:
    existingSecret: ""
    passwordKey: password
  tls:
    caSecret: ""
    caKey: ca.crt
    # A client certificate, in tls.crt and tls.key.
    certSecret: ""

  # Three servers of the chart's own, with no replication and no disk.
  bundled:
    enabled: false
    image:
      repository: docker.io/library/redis
      tag: "8.8.0"
      digest: ""
      pullPolicy: IfNotPresent
    # How long the cluster's DNS may give a pod's old address. A rollout waits it out.
    dnsCacheSeconds: 30
    # Namespaces whose pods may use the servers too, for exec, the sidecar or the library. Each gets
    # a Secret with the URLs. Whoever has that can disturb every election.
    clientNamespaces: []
    networkPolicy:
      enabled: true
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
    # A constraint with no labelSelector gets that of its own pods.
    topologySpreadConstraints: &spread
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor

# Empty means all. With a list, the chart makes a Role in each, and the webhook sees only those.
watchNamespaces: []
# Further kinds of workload, with the rights to them; see docs/strategies.md. For example:
#   - {group: argoproj.io, kind: Rollout, resource: rollouts}
kinds: []
# Both add rights; see docs/handover.md. Take cordons and nodes' labels into account:
watchNodes: false
# Point Services at the active pod. With this right, the controller could redirect any Service.
endpointSlices: false
# It keeps a singleton from running two pods; see docs/singletons.md. Its configuration is cluster-wide.
webhook:
  enabled: true
lease: 5s
prefix: redleader
logFormat: json
logLevel: info

# This cluster's name among several that share the servers in redis.urls. See docs/sites.md.
site: ""
# Required with a site. auto: another site takes over by itself, and losing Redis stops the
# workload. manual: only `redleader transfer` moves it.
failover: ""

replicaCount: 2
image:
  # No image is published, so set your own, with its registry. A packaged chart has that done.
  repository: redleader
  # Empty means the chart's appVersion.
  tag: ""
  # It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""
commonLabels: {}

serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  create: true

service:
  type: ClusterIP
  port: 4040
  annotations: {}

# For the controllers. The webhook's port stays open, because no selector matches the API server.
# So does the guards', which answers only a guarded pod's own key.
networkPolicy:
  enabled: false
  # Who may reach the routes and the metrics, as a rule's `from`. Empty means nobody. For example:
  #   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  from: []
  # Empty means anywhere. Otherwise allow DNS, the API server, your own servers and any probed pods.
  egress: []

strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext: *securityContext
# No CPU limit: throttling delays renewals. Memory grows with the pods that are watched.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi
livenessProbe:
  httpGet:
    path: /healthz
    port: http
  periodSeconds: 10
  timeoutSeconds: 6
readinessProbe:
  httpGet:
    path: /readyz
    port: http
  periodSeconds: 3
  timeoutSeconds: 3
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: *spread
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
prometheusRule:
  enabled: false
  labels: {}
  # The label matchers of the controllers' series. Empty means those that the ServiceMonitor gives.
  selector: ""
  disabledAlerts: []
  # Where docs/runbook.md is served. Each alert links to its section.
  runbookUrl: ""
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
