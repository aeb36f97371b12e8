{{/* The settings file. Its paths start at its own directory. */}}
{{- define "redleader.settings" -}}
{{- $servers := list -}}
{{- range (include "redleader.servers" . | fromJsonArray) -}}
{{- $server := dict "url" .url -}}
{{- range $setting, $file := .files }}{{ $_ := set $server $setting $file.path }}{{ end -}}
{{- $servers = append $servers $server -}}
{{- end -}}
{{- $settings := dict "redis" $servers "prefix" .Values.prefix "lease" (printf "%sms" (include "redleader.leaseMs" .)) -}}
{{- $_ := set $settings "log-format" .Values.logFormat -}}
{{- $_ := set $settings "log-level" .Values.logLevel -}}
{{- with .Values.watchNamespaces }}{{ $_ := set $settings "namespace" (uniq .) }}{{ end -}}
{{- with .Values.kinds -}}
{{- $kinds := list -}}
{{- range . }}{{ $kinds = append $kinds (printf "%s/%s" .group .kind) }}{{ end -}}
{{- $_ := set $settings "kind" $kinds -}}
{{- end -}}
{{- if .Values.watchNodes }}{{ $_ := set $settings "watch-nodes" true }}{{ end -}}
{{- if .Values.endpointSlices }}{{ $_ := set $settings "endpoint-slices" true }}{{ end -}}
{{- with include "redleader.webhookName" . }}{{ $_ := set $settings "webhook-service" (printf "%s/%s" $.Release.Namespace .) }}{{ end -}}
{{- if or .Values.site .Values.failover -}}
{{- include "redleader.checkSite" . -}}
{{- $settings = merge $settings (pick .Values "site" "failover") -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end -}}

{{- define "redleader.checkSite" -}}
{{- if not .Values.site -}}
{{- fail "failover needs a site: set site to this cluster's name" -}}
{{- else if not .Values.failover -}}
{{- fail "a site needs failover: auto (another site takes over by itself, and losing Redis stops the workload) or manual (only `redleader transfer` moves it)" -}}
{{- else if or (hasPrefix "workload:" .Values.site) (contains "://" .Values.site) -}}
{{- fail "site must be a name such as east: not a URL, and not one that starts with workload:" -}}
{{- else if include "redleader.isBundled" . -}}
{{- fail "sites must share their Redis servers, and with bundled ones every site would run the workload: set redis.urls" -}}
{{- end -}}
{{- end -}}

{{/* Templates can read a duration only by adding it to a date. */}}
{{- define "redleader.leaseMs" -}}
{{- $start := now -}}
{{- $ms := ((dateModify (toString .Values.lease | lower | nospace) $start).Sub $start).Milliseconds -}}
{{- if or (lt $ms 500) (gt $ms 300000) -}}
{{- fail "lease must be a duration from 500ms to 5m, such as 5s, 1500ms or 1m30s" -}}
{{- end -}}
{{- $ms -}}
{{- end -}}
