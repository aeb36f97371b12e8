# An unchanged workload, which redleader keeps at one replica. Its next pod starts only once the last has ended.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: billing
  labels:
    redleader.io/election: billing # the strategy is `scale` unless an annotation says otherwise
spec:
  replicas: 0 # redleader sets it to 1; with Argo CD or Flux, see docs/gitops.md
  serviceName: billing
  selector:
    matchLabels:
      app: billing
  template:
    metadata:
      labels:
        app: billing
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: billing
          image: docker.io/library/busybox:stable
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command: [sh, -c, "trap exit TERM; while echo billing; do sleep 5; done"]
