{{- if include "redleader.isBundled" . }}
{{- $values := .Values.redis.bundled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "redleader.redisName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "redleader.labels" (list . "redis") | nindent 4 }}
spec:
  replicas: 3
  serviceName: {{ include "redleader.redisName" . }}
  # A lost server comes back whatever the others do. An update still takes one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "redleader.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "redleader.podLabels" (list . "redis" $values.podLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- include "redleader.annotations" . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "redleader.podBasics" (list . $values) | nindent 6 }}
      topologySpreadConstraints:
        {{- include "redleader.spread" (list . "redis" $values.topologySpreadConstraints dict) | nindent 8 }}
      containers:
        - name: redis
          {{- include "redleader.image" (list $values.image "") | nindent 10 }}
          command:
            - sh
            - -ec
            - {{ .Files.Get "files/start-redis.sh" | replace "$" "$$" | quote }}
            - start-redis
            - {{ regexReplaceAll `[][*?\\]` .Values.prefix `\$0` | replace "$" "$$" | quote }}
          args: [--port, "6379", --save, "", --appendonly, "no"]
          ports:
            - name: redis
              containerPort: 6379
          livenessProbe:
            tcpSocket:
              port: redis
          readinessProbe:
            tcpSocket:
              port: redis
            {{- /*
            Rollouts and evictions both go on once a server is Ready; minReadySeconds holds up
            neither. So wait out the DNS cache, a dial to the old address (3 s), the pause
            before the next (under a lease), and the lease that settling takes.
            */}}
            initialDelaySeconds: {{ add $values.dnsCacheSeconds 3 (divf (include "redleader.leaseMs" .) 500 | ceil | int) }}
            periodSeconds: 3
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
          resources: {{- toYaml $values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: password
              mountPath: /etc/redis-auth
              readOnly: true
      volumes:
        - name: password
          projected:
            sources:
              - secret:
                  name: {{ include "redleader.bundledSecret" . | quote }}
                  items:
                    - key: {{ include "redleader.passwordKey" . | quote }}
                      path: password
{{- end }}
