{{- if (.Values.networkPolicy).enabled }}
{{- $values := .Values.networkPolicy }}
{{- $ingress := list }}
{{- if include "redleader.webhookName" . }}
{{- $ingress = append $ingress (dict "ports" (list (dict "port" 10250) (dict "port" 4042 "protocol" "UDP"))) }}
{{- end }}
{{- with $values.from }}
{{- $ingress = append $ingress (dict "ports" (list (dict "port" 4040)) "from" .) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "redleader.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "controller") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "redleader.selector" (list . "controller") | nindent 6 }}
  policyTypes: [Ingress{{ if $values.egress }}, Egress{{ end }}]
  ingress: {{- toYaml $ingress | nindent 4 }}
  {{- with $values.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
    {{- if include "redleader.isBundled" $ }}
    - ports:
        - port: 6379
      to:
        - podSelector:
            matchLabels: {{- include "redleader.selector" (list $ "redis") | nindent 14 }}
    {{- end }}
  {{- end }}
{{- end }}
