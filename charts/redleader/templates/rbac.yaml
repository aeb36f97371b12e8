{{- if .Values.rbac.create }}
{{- range $namespace := .Values.watchNamespaces | default (list "") | uniq }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "redleader.fullname" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "redleader.labels" (list $ "controller") | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs/status]
    verbs: [patch]
  {{- if $.Values.site }}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [delete]
  {{- end }}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- range $.Values.kinds }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ quote .resource }}]
    verbs: [list, watch, patch]
  {{- end }}
  {{- if $.Values.endpointSlices }}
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
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "redleader.fullname" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "redleader.labels" (list $ "controller") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "redleader.fullname" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "redleader.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
