{{/* Takes a list: the image's values, and the default tag. */}}
{{- define "redleader.imageName" -}}
{{- $image := index . 0 -}}
{{- if $image.digest -}}
{{- printf "%s@%s" $image.repository $image.digest -}}
{{- else -}}
{{- printf "%s:%s" $image.repository ($image.tag | default (index . 1)) -}}
{{- end -}}
{{- end -}}

{{/* It takes the same. */}}
{{- define "redleader.image" -}}
image: {{ include "redleader.imageName" . | quote }}
imagePullPolicy: {{ (index . 0).pullPolicy }}
{{- end -}}

{{/* What every pod's spec has. Takes a list: the root, and the values of that kind of pod. */}}
{{- define "redleader.podBasics" -}}
{{- $values := index . 1 -}}
enableServiceLinks: false
{{- with (index . 0).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- include "redleader.annotations" . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes a list: the root, a component, its constraints, and what one with no selector gets too. */}}
{{- define "redleader.spread" -}}
{{- $own := dict "labelSelector" (dict "matchLabels" (include "redleader.selector" . | fromYaml)) -}}
{{- $constraints := list -}}
{{- range index . 2 -}}
{{- $constraints = hasKey . "labelSelector" | ternary . (merge dict . $own (index $ 3)) | append $constraints -}}
{{- end -}}
{{- toYaml $constraints -}}
{{- end -}}

{{/* What every container of our image has. */}}
{{- define "redleader.container" -}}
{{ include "redleader.image" (list .Values.image .Chart.AppVersion) }}
env:
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - name: settings
    mountPath: /etc/redleader
    readOnly: true
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* One volume, with no subPath, so that the kubelet passes on a Secret's changes. */}}
{{- define "redleader.volumes" -}}
- name: settings
  projected:
    sources:
      - configMap:
          name: {{ include "redleader.fullname" . }}
      {{- range (include "redleader.servers" . | fromJsonArray) }}
      {{- range .files }}
      - secret:
          name: {{ .secret | quote }}
          items:
            - key: {{ .key | quote }}
              path: {{ .path }}
      {{- end }}
      {{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}
