{{- if and (include "redleader.isBundled" .) .Values.redis.bundled.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "redleader.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "redis") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "redleader.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 6379
      from:
        {{- range list "controller" "check" }}
        - podSelector:
            matchLabels: {{- include "redleader.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range .Values.redis.bundled.clientNamespaces | default list | uniq }}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote . }}
        {{- end }}
{{- end }}
