{{- define "redleader.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/*
A StatefulSet's name has at most 52 characters, and ours adds "-redis". A longer name ends in a
hash, so that two releases do not collide. Release names may hold dots, and Services may not.
*/}}
{{- define "redleader.fullname" -}}
{{- $name := include "redleader.name" . -}}
{{- $full := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- $full = .Values.fullnameOverride | default $full | replace "." "-" -}}
{{- if regexMatch "^[0-9]" $full -}}
{{- $full = printf "%s-%s" .Chart.Name $full -}}
{{- end -}}
{{- if gt (len $full) 46 -}}
{{- $full = printf "%s-%s" ($full | trunc 39 | trimAll "-") ($full | sha256sum | trunc 6) -}}
{{- end -}}
{{- $full -}}
{{- end -}}

{{- define "redleader.redisName" -}}
{{- include "redleader.fullname" . }}-redis
{{- end -}}

{{/* Empty if it is turned off. `--reuse-values` leaves the value out, and that must mean on. */}}
{{- define "redleader.webhookName" -}}
{{- if ne (toString (.Values.webhook).enabled) "false" -}}
{{- include "redleader.fullname" . }}-webhook
{{- end -}}
{{- end -}}

{{- define "redleader.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "redleader.fullname" .) -}}
{{- else -}}
{{- required "serviceAccount.create is false, so set serviceAccount.name" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{/* These take a list: the root, a component, and for the last two any labels of the user's. */}}
{{- define "redleader.selector" -}}
{{- $root := index . 0 -}}
app.kubernetes.io/name: {{ include "redleader.name" $root | quote }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{/* No version, so that a new chart does not restart pods that it does not change. */}}
{{- define "redleader.podLabels" -}}
{{- $labels := dict -}}
{{- range concat (list (index . 0).Values.commonLabels) (slice . 2) -}}
{{- range $key, $value := . }}{{ $_ := set $labels $key (include "redleader.text" $value) }}{{ end -}}
{{- end -}}
{{- mergeOverwrite $labels (include "redleader.selector" . | fromYaml) | toYaml -}}
{{- end -}}

{{- define "redleader.labels" -}}
{{- $root := index . 0 -}}
{{- $labels := include "redleader.podLabels" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" ($root.Chart.AppVersion | replace "+" "_") -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- toYaml $labels -}}
{{- end -}}

{{/* People write `true` and `4040` bare. Helm reads a number as a float, which prints as 1e+06. */}}
{{- define "redleader.text" -}}
{{- kindIs "float64" . | ternary (toJson .) (toString .) -}}
{{- end -}}

{{- define "redleader.annotations" -}}
{{- $annotations := dict -}}
{{- range $key, $value := . }}{{ $_ := set $annotations $key (include "redleader.text" $value) }}{{ end -}}
{{- toYaml $annotations -}}
{{- end -}}
