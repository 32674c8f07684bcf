{{- $api := .Values.api }}
{{- /* A pod that outgrows its volume is evicted, so an upload that cannot fit is refused instead. */}}
{{- $limits := dict
  "MAX_UPLOAD_BYTES" (print (mul $api.scratchGiB 256) "MiB")
  "MAX_UNPACKED_BYTES" (print (mul $api.scratchGiB 512) "MiB") }}
{{- $pod := dict "root" . "role" $api "component" "api" "defaults" $limits -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fityard.name" . }}-api
  labels:
    {{- include "fityard.labels" . | nindent 4 }}
spec:
  replicas: {{ int $api.replicas }}
  selector:
    matchLabels:
      {{- include "fityard.podSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "fityard.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "fityard.podSpec" $pod | nindent 6 }}
      containers:
        - name: api
          command: [fityard, api, --host, {{ quote $api.host }}, --port, "{{ int $api.port }}"]
          ports:
            - { name: http, containerPort: {{ int $api.port }} }
          {{- include "fityard.container" $pod | nindent 10 }}
          env:
            {{- include "fityard.secretEnv" (list . "FITYARD_TOKEN" false) | nindent 12 }}
            {{- include "fityard.secretEnv" (list . "FITYARD_READ_TOKEN" true) | nindent 12 }}
            {{- include "fityard.secretEnv" (list . "FITYARD_NOTIFY_SECRET" true) | nindent 12 }}
            {{- if .Values.ingress.enabled }}
            {{- /* The controller's X-Forwarded-Proto makes the session's cookie a secure one. */}}
            - { name: FORWARDED_ALLOW_IPS, value: "*" }
            {{- end }}
            {{- include "fityard.env" $pod | nindent 12 }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          {{- /* Only readiness depends on Redis, since a restart would not bring it back. */}}
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 3
          lifecycle:
            {{- /* Requests still arrive until every node knows that the pod is leaving. */}}
            preStop:
              exec: { command: [sleep, "5"] }
