# Warm standbys. It needs the chart's watchNodes and endpointSlices.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels:
    redleader.io/election: shop
  annotations:
    redleader.io/strategy: label
    redleader.io/probe-timeout: 3s # notice a dead node in seconds
    redleader.io/handover: early # move before a drain or a rollout stops the pod
spec:
  replicas: 3
  minReadySeconds: 2 # in a rollout, the role moves within this time, and old pods stop after it
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 101, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: shop
          image: docker.io/nginxinc/nginx-unprivileged:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe: # it must pass on standbys too
            httpGet: {port: http}
          lifecycle:
            preStop: # until every node's kube-proxy has heard of the move
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  labels:
    redleader.io/election: shop # in place of a selector
spec:
  ports:
    - {name: http, port: 80, targetPort: http}
---
# A drain cannot evict the active pod. Its cordon moves the role, and then it can.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop-active
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: shop
      redleader.io/role: active
