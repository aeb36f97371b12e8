{{- if include "redleader.webhookName" . }}
{{- /* Once the controllers are gone, nobody would lift the gate of a pod that waits. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "redleader.fullname" . }}-ungate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "ungate") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "redleader.podLabels" (list . "ungate" .Values.podLabels) | nindent 8 }}
      annotations: {{- include "redleader.annotations" (.Values.podAnnotations | default dict) | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "redleader.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      {{- include "redleader.podBasics" (list . .Values) | nindent 6 }}
      containers:
        - name: ungate
          args: [ungate, --config=/etc/redleader/redleader.yaml]
          {{- include "redleader.container" . | nindent 10 }}
      volumes: {{- include "redleader.volumes" . | nindent 8 }}
{{- end }}
