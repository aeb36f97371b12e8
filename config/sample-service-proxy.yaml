# A Service that follows the leader, through a proxy that asks each pod's sidecar.
# Every pod is Ready, so rollouts, disruption budgets and `kubectl rollout status` work as usual.
#   kubectl create secret generic redleader --from-literal=redis=redis://a,redis://b,redis://c
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 3
  selector:
    matchLabels:
      app: ledger
  template:
    metadata:
      labels:
        app: ledger
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 101, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      initContainers:
        - name: redleader
          restartPolicy: Always
          image: registry.example.com/redleader:0.1.0
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          # Without the URL, it would lead on while the app is in CrashLoopBackOff.
          args: [sidecar, --election=ledger, "--health-url=http://127.0.0.1:8080/"]
          env:
            - name: REDLEADER_REDIS
              valueFrom:
                secretKeyRef: {name: redleader, key: redis}
          readinessProbe:
            httpGet: {path: /readyz, port: 4040}
          livenessProbe:
            httpGet: {path: /healthz, port: 4040}
            timeoutSeconds: 6 # a restart costs the term, so a busy node must not cause one
      containers:
        - name: ledger
          image: docker.io/nginxinc/nginx-unprivileged:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# Tells the proxy where the pods are.
apiVersion: v1
kind: Service
metadata:
  name: ledger-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true # so that it knows a pod before that pod leads
  selector:
    app: ledger
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ledger-proxy
data:
  haproxy.cfg: |
    global
      maxconn 1000

    resolvers cluster
      parse-resolv-conf
      accepted_payload_size 8192

    listen leader
      bind :8080
      mode tcp
      timeout connect 1s
      timeout check 1s # else it is 200 ms, and one slow answer closes every session
      timeout client 1h
      timeout server 1h
      option httpchk GET /leader?probe # a probe delays no handover
      # A new pod counts as up until its first check, so hold connections until just one is.
      tcp-request inspect-delay 500ms
      tcp-request content accept if { nbsrv(leader) eq 1 }
      tcp-request content reject if WAIT_END
      default-server check port 4040 inter 200ms fall 1 rise 1 on-marked-down shutdown-sessions
      server-template pod 10 "ledger-pods.${NAMESPACE}.svc.cluster.local:8080" resolvers cluster init-addr none
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger-proxy
spec:
  replicas: 2
  selector:
    matchLabels:
      app: ledger-proxy
  template:
    metadata:
      labels:
        app: ledger-proxy
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 99, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      volumes:
        - name: config
          configMap: {name: ledger-proxy}
      containers:
        - name: haproxy
          image: docker.io/library/haproxy:lts
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy}
          readinessProbe:
            tcpSocket: {port: 8080}
---
# What clients use.
apiVersion: v1
kind: Service
metadata:
  name: ledger
spec:
  selector:
    app: ledger-proxy
  ports:
    - {port: 80, targetPort: 8080}
