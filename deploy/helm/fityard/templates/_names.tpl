{{/* The start of every name. It leaves room for the suffixes of Deployments and their pods. */}}
{{- define "fityard.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-fityard") (contains "fityard" .Release.Name) -}}
{{- if gt (len $name) 34 -}}
{{- $name = print (trunc 27 $name | trimSuffix "-") "-" (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "fityard.secretName" -}}
{{- .Values.secrets.existing | default (include "fityard.name" .) -}}
{{- end }}

{{- define "fityard.selector" -}}
app.kubernetes.io/name: fityard
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "fityard.labels" -}}
{{ include "fityard.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
