# exec in an unchanged image: two pods start, and only the leader runs the program.
# It needs no controller and no RBAC, only the servers' URLs:
#   kubectl create secret generic redleader --from-literal=redis=redis://a,redis://b,redis://c
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30 # how long the program may drain in a rollout
      volumes:
        - name: redleader
          emptyDir: {}
      initContainers:
        - name: redleader
          image: registry.example.com/redleader:0.1.0
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          args: [install, /opt/redleader]
          volumeMounts:
            - {name: redleader, mountPath: /opt/redleader}
      containers:
        - name: worker
          image: docker.io/library/busybox:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command: [/opt/redleader/redleader, exec, --election=worker, --listen=4040, --]
          # The image's own entry point and arguments.
          args: [sh, -c, 'while :; do echo "working with token $REDLEADER_TOKEN"; sleep 1; done']
          env:
            - name: REDLEADER_REDIS
              valueFrom:
                secretKeyRef: {name: redleader, key: redis}
          volumeMounts:
            - {name: redleader, mountPath: /opt/redleader, readOnly: true}
          # A standby runs no program, so probe redleader. --health-url probes the program.
          readinessProbe:
            httpGet: {path: /readyz, port: 4040}
          livenessProbe:
            httpGet: {path: /healthz, port: 4040}
            timeoutSeconds: 6 # a restart costs the term, so a busy node must not cause one
