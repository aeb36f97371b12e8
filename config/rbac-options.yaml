# The further rights that three flags of `redleader controller` need, beside those of rbac.yaml.
# For --watch-nodes. Bind it with a ClusterRoleBinding, even with --namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
# For --endpoint-slices. Its holder can redirect any Service in the namespaces where it is bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader-endpoint-slices
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, patch, delete]
  # Without this, OpenShift refuses a slice that has a pod's address.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    verbs: [create]
---
# For --kind argoproj.io/Rollout. The second rule needs a ClusterRoleBinding, even with --namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader-rollouts
rules:
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch, patch]
  # To learn which field its /scale stands for.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [rollouts.argoproj.io]
    verbs: [get]
