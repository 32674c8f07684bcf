{{/*
What the pods of all roles have in common. Each template takes a dict of `root`, the chart's context,
`role`, the values of the API or of one kind of worker, and `component`, its name.
*/}}

{{- define "fityard.podSelector" -}}
{{ include "fityard.selector" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "fityard.podMetadata" -}}
{{- $values := .root.Values -}}
labels:
  {{- include "fityard.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
  {{- with $values.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
annotations:
  {{- /* Variables are read once, so a changed secret must replace the pods. */}}
  checksum/secrets: {{ toJson $values.secrets | sha256sum | quote }}
  {{- with $values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* It ends within the list of volumes, to which a role may add. */}}
{{- define "fityard.podSpec" -}}
{{- $values := .root.Values -}}
serviceAccountName: {{ $values.serviceAccount.existing | default (include "fityard.name" .root) | quote }}
automountServiceAccountToken: false
{{- /* A Service called fityard would otherwise put FITYARD_ variables among our settings. */}}
enableServiceLinks: false
{{- /* As process 1, ours would ignore a SIGTERM that comes while it starts. */}}
shareProcessNamespace: true
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick .role "nodeSelector" "tolerations" "affinity" "runtimeClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
volumes:
  - name: data
    emptyDir: { sizeLimit: {{ add $values.store.cacheGiB .role.scratchGiB }}Gi }
  - name: home
    emptyDir: { sizeLimit: 1Gi }
  - name: tmp
    emptyDir: { sizeLimit: 1Gi }
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* It ends within the list of mounts, to which a role may add. */}}
{{- define "fityard.container" -}}
{{- $values := .root.Values -}}
{{- $tag := $values.image.tag | default .root.Chart.AppVersion -}}
{{- if eq .component "worker-cuda" -}}
{{- $tag = $values.image.cudaTag | default (print $tag "-cuda") -}}
{{- end -}}
{{- /* The scheduler does not count an emptyDir's limit, so we request the three volumes' sum. */ -}}
{{- $disk := dict "ephemeral-storage" (print (add $values.store.cacheGiB .role.scratchGiB 2) "Gi") -}}
image: {{ print $values.image.repository ":" $tag | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
resources:
  {{- merge (deepCopy .role.resources) (dict "requests" $disk) | toYaml | nindent 2 }}
volumeMounts:
  - { name: data, mountPath: /data }
  - { name: home, mountPath: /home/fityard }
  - { name: tmp, mountPath: /tmp }
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
