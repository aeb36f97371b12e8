# A native sidecar (Kubernetes 1.29 or later): the app runs in both pods, and asks who leads.
# It needs no controller and no RBAC, only the servers' URLs:
#   kubectl create secret generic redleader --from-literal=redis=redis://a,redis://b,redis://c
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app: scheduler
  template:
    metadata:
      labels:
        app: scheduler
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      initContainers:
        - name: redleader
          # This makes it start before the app and stop after it.
          restartPolicy: Always
          image: registry.example.com/redleader:0.1.0
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          args:
            - sidecar
            - --election=scheduler
            - --api=127.0.0.1:4041 # for /resign, locks and ticks
            - --health-url=http://127.0.0.1:8080/ # it stands only while the app answers there
          env:
            - name: REDLEADER_REDIS
              valueFrom:
                secretKeyRef: {name: redleader, key: redis}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          readinessProbe: # standbys are Ready too, so a rollout finishes
            httpGet: {path: /readyz, port: 4040}
          livenessProbe:
            httpGet: {path: /healthz, port: 4040}
            timeoutSeconds: 6 # a restart costs the term, so a busy node must not cause one
      containers:
        - name: app
          image: docker.io/library/busybox:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command:
            - sh
            - -c
            - |
              # Without this, the next leader waits until the last answer's remaining_ms has ended.
              trap 'wget -q -O /dev/null --post-data "" http://127.0.0.1:4041/resign; exit' TERM
              mkdir -p /tmp/www && echo ok > /tmp/www/index.html && httpd -p 8080 -h /tmp/www
              while :; do
                wget -q -O /dev/null http://127.0.0.1:4041/leader 2>/dev/null && echo leading
                sleep 1
              done
