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
      containers:
        - name: db
          image: registry.example.com/db:1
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
      containers:
        - name: api
          image: registry.example.com/api:1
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
      containers:
        - name: web
          image: registry.example.com/web:1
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
    - port: 80
