# The webhook that keeps a singleton from running two pods, as the chart installs it. Use one part.

# For controllers outside the cluster, with --webhook-url. Bind this with a ClusterRoleBinding. Its
# holder can intercept any write to the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader-webhook-url
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, list, create, update, delete]
---
# The rest is for controllers in the namespace redleader, with
# --webhook-service redleader/redleader-webhook. Bind this with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redleader-webhook
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [redleader-webhook.redleader]
    verbs: [get, update, delete]
---
# The controllers fill in its rules and their certificates.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: redleader-webhook.redleader
---
# The API server asks a Ready controller first.
apiVersion: v1
kind: Service
metadata:
  name: redleader-webhook
  namespace: redleader
spec:
  selector: {app.kubernetes.io/name: redleader, app.kubernetes.io/component: controller}
  ports: [{name: webhook, port: 10250}]
---
# In a Redis outage none is Ready, so it then asks any.
apiVersion: v1
kind: Service
metadata:
  name: redleader-webhook-all
  namespace: redleader
spec:
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: redleader, app.kubernetes.io/component: controller}
  ports: [{name: webhook, port: 10250}]
