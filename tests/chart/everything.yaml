redis:
  bundled:
    enabled: true
    image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
    podAnnotations: {sidecar.istio.io/inject: false}
    podLabels: {tier: 1}
    clientNamespaces: [apps, system]
    nodeSelector: {storage: true}
    tolerations: [{operator: Exists}]
    topologySpreadConstraints:
      - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
watchNamespaces: [apps, system]
kinds: [{group: argoproj.io, kind: Rollout, resource: rollouts}]
watchNodes: true
endpointSlices: true
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 443}]}]
lease: 1.5s
replicaCount: 3
image: {repository: "registry.example.com:5000/ops/redleader", tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
commonLabels: {team: "no", build: 20260101}
serviceAccount: {create: false, name: default}
service: {type: NodePort, port: 80, annotations: {prometheus.io/scrape: true, prometheus.io/port: 4040}}
strategy: {type: Recreate}
podDisruptionBudget: {minAvailable: 50%}
podAnnotations: {note: "{{ .Release.Name }}: \"a\"\nb", enabled: false}
podLabels: {app.kubernetes.io/component: mine}
podSecurityContext: {runAsUser: null, runAsGroup: null}
resources: {limits: {memory: 1Gi}}
livenessProbe: {failureThreshold: 6}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: spot, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {team: "no"}}
extraEnv: [{name: SSL_CERT_DIR, value: /company}]
extraVolumes: [{name: company, configMap: {name: company-cas}}]
extraVolumeMounts: [{name: company, mountPath: /company}]
serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 1m}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
  selector: app="redleader"
  disabledAlerts: [RedleaderFlapping]
  runbookUrl: https://wiki.example.com/runbook
grafanaDashboard: {enabled: true, labels: {grafana_dashboard: 1}, annotations: {grafana_folder: Platform}}
global: {anything: 1}
