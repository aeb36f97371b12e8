{{- if and (include "redleader.isBundled" .) (not (.Values.redis.auth).existingSecret) }}
{{- /* An upgrade keeps the password: running servers know no other. */}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (include "redleader.redisName" .) }}
{{- $password := dig "data" (include "redleader.passwordKey" .) "" $stored | default (randAlphaNum 40 | b64enc) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "redleader.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "redis") | nindent 4 }}
# Argo CD and `helm template` cannot look the password up. Their new one must be refused.
immutable: true
data:
  {{ include "redleader.passwordKey" . | quote }}: {{ $password | quote }}
{{- $urls := list }}
{{- range (include "redleader.servers" . | fromJsonArray) }}
{{- $urls = append $urls (replace "://" (printf "://:%s@" (b64dec $password | urlquery)) .url) }}
{{- end }}
{{- range .Values.redis.bundled.clientNamespaces | default list | uniq }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "redleader.fullname" $ }}
  namespace: {{ quote . }}
  labels: {{- include "redleader.labels" (list $ "redis") | nindent 4 }}
immutable: true
data:
  redis: {{ join "," $urls | b64enc | quote }}
{{- end }}
{{- end }}
