{{- if not .Values.serviceAccount.existing -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "fityard.name" . }}
  labels:
    {{- include "fityard.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
