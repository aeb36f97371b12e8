{{- /* The rights to what has no namespace. Each option has a role of its own. */}}
{{- $roles := dict }}
{{- if .Values.watchNodes }}
{{- $_ := set $roles "nodes" (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "list" "watch")) }}
{{- end }}
{{- with include "redleader.webhookName" . }}
{{- $_ := set $roles "webhook" (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations") "resourceNames" (list (printf "%s.%s" . $.Release.Namespace)) "verbs" (list "get" "update" "delete")) }}
{{- end }}
{{- with .Values.kinds }}
{{- $names := list }}
{{- range . }}{{ $names = append $names (printf "%s.%s" .resource .group) }}{{ end }}
{{- $_ := set $roles "kinds" (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" $names "verbs" (list "get")) }}
{{- end }}
{{- range $option, $rule := empty .Values.rbac.create | ternary dict $roles }}
{{- /* Releases of one name in several namespaces each need their own. */}}
{{- $name := printf "%s:%s:%s" (include "redleader.fullname" $) $option $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "redleader.labels" (list $ "controller") | nindent 4 }}
rules: {{- toYaml (list $rule) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "redleader.labels" (list $ "controller") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "redleader.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
