{{- with $name := include "redleader.webhookName" . }}
{{- /* The API server asks a Ready controller first. In a Redis outage none is, so it then asks any. */}}
{{- range $suffix := list "" "-all" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list $ "webhook") | nindent 4 }}
spec:
  publishNotReadyAddresses: {{ ne $suffix "" }}
  selector: {{- include "redleader.selector" (list $ "controller") | nindent 4 }}
  ports:
    - name: webhook
      port: 10250
      targetPort: webhook
{{- end }}
{{- end }}
