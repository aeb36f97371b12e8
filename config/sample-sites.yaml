# An application of three workloads that move as one. Apply it at every site; see docs/sites.md.
# redleader moves no data: the database must have its own replication.
# Each names the preferred site, because a controller may see any of them first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    redleader.io/election: shop
  annotations:
    redleader.io/order: "1"
    redleader.io/prefer-site: east
    redleader.io/failback: 10m
spec:
  replicas: 0
  serviceName: db
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: db
          image: registry.example.com/db:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  labels:
    redleader.io/election: shop
  annotations:
    redleader.io/order: "2"
    redleader.io/prefer-site: east
    redleader.io/failback: 10m
    redleader.io/replicas: "3"
spec:
  replicas: 0
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: registry.example.com/api:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# Its pods run at every site, and one pod of the active site has the active label.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    redleader.io/election: shop
  annotations:
    redleader.io/order: "3"
    redleader.io/prefer-site: east
    redleader.io/failback: 10m
    redleader.io/strategy: label
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: web
          image: registry.example.com/web:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# It has an endpoint only at the active site, which is what a global load balancer checks.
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
