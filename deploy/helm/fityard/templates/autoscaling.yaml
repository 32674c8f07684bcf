{{- /*
KEDA keeps one worker for each job that waits or runs. By the queue alone, it would stop the workers
as soon as they had taken the last jobs. It reads both counts from the API, with the read token.
*/}}
{{- $api := printf "http://%s.%s.svc:%d" (include "fityard.name" .) .Release.Namespace (int .Values.service.port) }}
{{- range $backend, $workers := .Values.workers }}
{{- $scaling := $workers.autoscaling }}
{{- if and $workers.enabled $scaling.enabled }}
{{- if not (or $.Values.secrets.existing $.Values.secrets.readToken) }}
{{- fail (printf "workers.%s.autoscaling reads the queue through the API. Give secrets.readToken." $backend) }}
{{- end }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "workers.%s.autoscaling.minReplicas exceeds maxReplicas. Raise maxReplicas." $backend) }}
{{- end }}
{{- $name := print (include "fityard.name" $) "-worker-" $backend }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $name }}
  labels:
    {{- include "fityard.labels" $ | nindent 4 }}
spec:
  secretTargetRef:
    - { parameter: token, name: {{ include "fityard.secretName" $ | quote }}, key: FITYARD_READ_TOKEN }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels:
    {{- include "fityard.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: { name: {{ $name }} }
  minReplicaCount: {{ int $scaling.minReplicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  pollingInterval: 10
  {{- /* KEDA's cooldown delays only the step to zero, and the window delays the others. */}}
  cooldownPeriod: {{ int $scaling.cooldownSeconds }}
  advanced:
    scalingModifiers: { formula: waiting + busy, target: "1", metricType: AverageValue }
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: { stabilizationWindowSeconds: {{ int $scaling.cooldownSeconds }} }
  triggers:
    - name: waiting
      type: metrics-api
      authenticationRef: { name: {{ $name }} }
      metadata:
        url: {{ $api }}/metrics
        format: prometheus
        valueLocation: 'fityard_queue_depth{backend="{{ $backend }}"}'
        targetValue: "1"
        authMode: bearer
    - name: busy
      type: metrics-api
      authenticationRef: { name: {{ $name }} }
      metadata:
        url: {{ $api }}/workers
        format: json
        {{- /* A GJSON path: among the back ends of the workers that have a job, count this one. */}}
        valueLocation: 'items.#(job%"job_*")#.backends|@flatten|#(=="{{ $backend }}")#|#'
        targetValue: "1"
        authMode: bearer
{{- end }}
{{- end }}
