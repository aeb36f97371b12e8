apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "redleader.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "controller") | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if eq .Values.strategy.type "Recreate" }}
    type: Recreate
    {{- else }}
    {{- toYaml .Values.strategy | nindent 4 }}
    {{- end }}
  selector:
    matchLabels: {{- include "redleader.selector" (list . "controller") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "redleader.podLabels" (list . "controller" .Values.podLabels) | nindent 8 }}
      {{- $checksum := dict "checksum/settings" (include "redleader.settings" . | sha256sum) }}
      annotations: {{- include "redleader.annotations" (merge $checksum (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "redleader.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      {{- include "redleader.podBasics" (list . .Values) | nindent 6 }}
      {{- /* Pods of the old revision must not count, or both new ones may land on one node. */}}
      {{- $sameRevision := dict "matchLabelKeys" (list "pod-template-hash") }}
      topologySpreadConstraints:
        {{- include "redleader.spread" (list . "controller" .Values.topologySpreadConstraints $sameRevision) | nindent 8 }}
      containers:
        - name: controller
          args:
            - controller
            - --config=/etc/redleader/redleader.yaml
            {{- if include "redleader.webhookName" . }}
            - {{ include "redleader.imageName" (list .Values.image .Chart.AppVersion) | printf "--guard-image=%s" | quote }}
            - --guard-ip=$(POD_IP)
            {{- end }}
          ports:
            - name: http
              containerPort: 4040
            {{- if include "redleader.webhookName" . }}
            - name: webhook
              containerPort: 10250
            - name: guards
              containerPort: 4042
              protocol: UDP
            {{- end }}
          {{- with .Values.livenessProbe }}
          livenessProbe: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.readinessProbe }}
          readinessProbe: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "redleader.container" . | nindent 10 }}
      volumes: {{- include "redleader.volumes" . | nindent 8 }}
