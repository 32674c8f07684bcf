{{- $secrets := .Values.secrets }}
{{- if not $secrets.existing -}}
{{- $variables := dict
  "redisUrl" "FITYARD_REDIS_URL" "token" "FITYARD_TOKEN" "readToken" "FITYARD_READ_TOKEN"
  "notifySecret" "FITYARD_NOTIFY_SECRET"
  "awsAccessKeyId" "AWS_ACCESS_KEY_ID" "awsSecretAccessKey" "AWS_SECRET_ACCESS_KEY" -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fityard.name" . }}
  labels:
    {{- include "fityard.labels" . | nindent 4 }}
data:
  {{- range $name, $value := $secrets }}
  {{ get $variables $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- else if gt (len $secrets) 1 }}
{{- fail "With secrets.existing, the other secrets would be ignored. Put them into that Secret." }}
{{- end }}
