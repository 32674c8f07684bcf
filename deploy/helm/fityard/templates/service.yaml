apiVersion: v1
kind: Service
metadata:
  name: {{ include "fityard.name" . }}
  labels:
    {{- include "fityard.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fityard.podSelector" (dict "root" . "component" "api") | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }
