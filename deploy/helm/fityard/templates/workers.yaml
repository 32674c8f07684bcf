{{- range $backend, $workers := .Values.workers }}
{{- if $workers.enabled }}
{{- $pod := dict "root" $ "role" $workers "component" (print "worker-" $backend) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fityard.name" $ }}-{{ $pod.component }}
  labels:
    {{- include "fityard.labels" $ | nindent 4 }}
spec:
  {{- if not $workers.autoscaling.enabled }}
  replicas: {{ int $workers.replicas }}
  {{- end }}
  {{- if eq $backend "cuda" }}
  {{- /* There may be no spare card for a new pod until an old one has gone. */}}
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "fityard.podSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "fityard.podMetadata" $pod | nindent 6 }}
    spec:
      {{- /* After the snapshot, the worker still has to give its job back. */}}
      terminationGracePeriodSeconds: {{ add $.Values.shutdownSeconds 30 }}
      {{- include "fityard.podSpec" $pod | nindent 6 }}
        - name: probe
          configMap: { name: {{ include "fityard.name" $ }}-probe }
      containers:
        - name: worker
          command: [fityard, worker, --backends, {{ $backend }}]
          {{- include "fityard.container" $pod | nindent 10 }}
            - { name: probe, mountPath: /probe, readOnly: true }
          env:
            {{- include "fityard.env" $pod | nindent 12 }}
          {{- /* A pod is ready once this passes, so a rollout waits for warm workers. */}}
          startupProbe:
            exec: { command: [python, /probe/worker_probe.py, startup] }
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 30
            failureThreshold: 90
          livenessProbe:
            exec: { command: [python, /probe/worker_probe.py, liveness] }
            periodSeconds: 60
            timeoutSeconds: 60
            failureThreshold: 3
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fityard.name" . }}-probe
  labels:
    {{- include "fityard.labels" . | nindent 4 }}
data:
  worker_probe.py: |
    {{- .Files.Get "files/worker_probe.py" | nindent 4 }}
