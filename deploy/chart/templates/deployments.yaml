{{- range $component := list "web" "worker" "sync" "beat" }}
{{- $command := list "ringside" "serve" "--only" $component }}
{{- if eq $component "web" }}{{ $command = concat $command (list "--host" "0.0.0.0") }}{{ end }}
{{- $values := index $.Values $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ringside.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if eq $component "beat" }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "ringside.labels" (list $ $component) | nindent 6 }}
  template:
    {{- $pod := dict "root" $ "component" $component "command" $command "resources" $values.resources "read" (eq $component "sync") }}
    {{- include "ringside.pod" $pod | nindent 4 }}
{{- end }}
