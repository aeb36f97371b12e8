# A Service that follows the leader, because only the leader's pod is Ready.
#
# A rollout replaces every pod, but `kubectl rollout status`, and any tool that waits for all pods
# to be Ready, never returns. sample-service-proxy.yaml has no such catch.
#   kubectl create secret generic redleader --from-literal=redis=redis://a,redis://b,redis://c
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      # With less, the old leader is kept until a new pod is Ready, which none can be while it leads.
      maxUnavailable: 100%
  progressDeadlineSeconds: 2147483647 # none: standbys would count as a failed rollout
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 101, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      initContainers:
        - name: redleader
          restartPolicy: Always
          image: registry.example.com/redleader:0.1.0
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          # Without the URL, it would lead on while the app is in CrashLoopBackOff.
          args: [sidecar, --election=api, "--health-url=http://127.0.0.1:8080/"]
          env:
            - name: REDLEADER_REDIS
              valueFrom:
                secretKeyRef: {name: redleader, key: redis}
          readinessProbe:
            httpGet: {path: "/leader?probe", port: 4040} # a probe delays no handover
            periodSeconds: 1
            failureThreshold: 1
          livenessProbe:
            httpGet: {path: /healthz, port: 4040}
            timeoutSeconds: 6 # a restart costs the term, so a busy node must not cause one
      containers:
        - name: api
          image: docker.io/nginxinc/nginx-unprivileged:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector:
    app: api
  ports:
    - {port: 80, targetPort: 8080}
