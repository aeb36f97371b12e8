# Settings for `redleader SUBCOMMAND --config FILE`. The controller needs only `redis`.
# Each key is a flag's name. Flags win over REDLEADER_* variables, which win over this file.

# Three independent servers survive the loss of one, and five the loss of two. One Sentinel group or
# one Cluster is enough too. Every controller must list the same ones. A change here needs no
# restart; docs/redis.md has the steps.
redis:
  # - redis+sentinel://sentinel-0:26379/mymaster?addr=sentinel-1:26379&addr=sentinel-2:26379
  # - redis+cluster://node-0:6379?addr=node-1:6379
  - redis://127.0.0.1:6379
  - redis://127.0.0.1:6380
  # A server that needs files is a map. They are read again on each dial, and a
  # relative path starts at this file's directory.
  - url: redis://127.0.0.1:6381
    # url: rediss://redleader@redis-2.example.com:6379  # TLS, as the ACL user "redleader"
    # password_file: /etc/redleader/password
    # ca_file: /etc/redleader/ca.crt
    # cert_file: /etc/redleader/tls.crt
    # key_file: /etc/redleader/tls.key

# What keys and channels start with. Clusters that share the servers each need their own,
# unless they are sites.
prefix: redleader

# How long a crashed controller holds up the next, from 500ms to 5m.
lease: 5s

# The name shown to others. The default is the pod's or host's name.
# identity: controller-a

# The HTTP address. A port alone means every interface, IPv4 and IPv6.
listen: 4040

# The namespaces to watch. The default is all.
# namespace: [billing, reports]

# Further kinds of workload. Each needs rights like those in rbac-options.yaml.
# kind: [argoproj.io/Rollout]

# Both need the rights in rbac-options.yaml. See docs/warm-standbys.md.
# watch-nodes: true
# endpoint-slices: true

# The webhook that keeps a singleton from running two pods: outside the cluster, or in it. Each needs
# its part of webhook.yaml.
# webhook-url: https://192.0.2.7:9443
# webhook-service: redleader/redleader-webhook

# For workloads with redleader.io/guard: this program's image, and this controller's own address.
# guard-image: registry.example.com/redleader:0.1.0
# guard-ip: 192.0.2.7

# This cluster's name among several that share the servers, and when another takes over from it:
# auto, or manual for only by `redleader transfer`. See docs/sites.md.
# site: east
# failover: manual

# For sidecar, exec and transfer: the election.
# election: billing

# For sidecar: where it serves locks and ticks.
# api: 127.0.0.1:4041

# For sidecar and exec.
# slots: 3
# priority: 10
# failback: 2m
# health-url: http://127.0.0.1:8080/healthz
# health-timeout: 30s

# For exec. once-per excludes slots, failback and on-loss: restart.
# once-per: 1h
# stop-grace: 2s
# drain-timeout: 30s
# timeout: 0
# on-loss: restart

log-format: text # or json
log-level: info # error, warn, info or debug
