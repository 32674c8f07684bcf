{{/* A container's variables. It takes the dict of _pod.tpl, and `defaults` for the role's settings. */}}
{{- define "fityard.env" -}}
{{- $values := .root.Values -}}
- { name: HOME, value: /home/fityard }
- { name: XDG_CACHE_HOME, value: /home/fityard/cache }
- { name: NUMBA_CACHE_DIR, value: /home/fityard/numba }
- { name: CUPY_CACHE_DIR, value: /home/fityard/cupy }
- { name: MPLCONFIGDIR, value: /home/fityard/matplotlib }
- { name: TMPDIR, value: /tmp }
- { name: FITYARD_DATA_DIR, value: /data }
- { name: FITYARD_STORE_URL, value: {{ quote $values.store.url }} }
- { name: FITYARD_CACHE_BYTES, value: {{ int $values.store.cacheGiB }}GiB }
- { name: FITYARD_SHUTDOWN_SECONDS, value: "{{ int $values.shutdownSeconds }}" }
- { name: AWS_REGION, value: {{ quote $values.store.region }} }
{{- with $values.store.endpoint }}
- { name: AWS_ENDPOINT_URL, value: {{ quote . }} }
{{- end }}
{{ include "fityard.secretEnv" (list .root "FITYARD_REDIS_URL" false) }}
{{ include "fityard.secretEnv" (list .root "AWS_ACCESS_KEY_ID" true) }}
{{ include "fityard.secretEnv" (list .root "AWS_SECRET_ACCESS_KEY" true) }}
{{- range $name, $value := mergeOverwrite (dict) (.defaults | default dict) $values.settings .role.settings }}
{{- include "fityard.checkSetting" $name }}
{{- /* Helm would print a million as 1e+06. */}}
- { name: FITYARD_{{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }} }
{{- end }}
{{- with $values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* One variable from the Secret. It takes the context, the name, and whether it may be absent. */}}
{{- define "fityard.secretEnv" -}}
{{- $name := index . 1 -}}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: { name: {{ include "fityard.secretName" (first .) | quote }}, key: {{ $name }}, optional: {{ last . }} }
{{- end }}

{{/* Refuses a setting that is secret, or from which the chart derives something else. */}}
{{- define "fityard.checkSetting" -}}
{{- $instead := dict
  "REDIS_URL" "secrets.redisUrl" "TOKEN" "secrets.token" "READ_TOKEN" "secrets.readToken"
  "NOTIFY_SECRET" "secrets.notifySecret"
  "STORE_URL" "store.url" "CACHE_BYTES" "store.cacheGiB" "SHUTDOWN_SECONDS" "shutdownSeconds"
  "DATA_DIR" "scratchGiB for the size of /data" -}}
{{- if hasKey $instead . -}}
{{- fail (printf "The chart sets %s itself. Take it out of settings, and give %s." . (get $instead .)) -}}
{{- else if hasPrefix "FITYARD_" . -}}
{{- fail (printf "In settings, write %s as %s." . (trimPrefix "FITYARD_" .)) -}}
{{- end -}}
{{- end }}
