{{- with include "redleader.webhookName" . }}
{{- /* The controllers fill in its rules and their certificates, so nothing is blocked before one runs. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ printf "%s.%s" . $.Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list $ "webhook") | nindent 4 }}
{{- end }}
