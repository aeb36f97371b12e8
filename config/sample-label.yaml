# Warm standbys: three pods run, and the Service sends traffic to the active one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    redleader.io/election: web
  annotations:
    redleader.io/strategy: label
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web # redleader adds the role label; it must not be set here
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 101, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: web
          image: docker.io/nginxinc/nginx-unprivileged:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          readinessProbe: # standbys are Ready too: only a Ready pod can become active
            httpGet:
              port: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
    redleader.io/role: active
  ports:
    - {port: 80, targetPort: 8080}
