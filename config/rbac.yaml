# The rights that `redleader controller` needs. Bind this with a ClusterRoleBinding or,
# with --namespace, with a RoleBinding in each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch, patch]
  # It deletes only a StatefulSet's surplus pod that keeps the first from starting, and a guarded
  # pod whose app is dead or has never run.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # To tell which Deployment a pod belongs to, and how new it is. It also stops the old one in a
  # singleton's rollout, and keeps an undo from changing our annotations.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch, patch]
  # To make a resumed CronJob skip the ticks that it missed.
  - apiGroups: [batch]
    resources: [cronjobs/status]
    verbs: [patch]
  # Only with --site: it deletes the Jobs of a site that has lost the election.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # To see which workloads an autoscaler targets.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
