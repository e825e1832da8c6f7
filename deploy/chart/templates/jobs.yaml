{{- $jobs := dict "migrate" (dict "hook" "pre-install,pre-upgrade" "command" (list "ringside" "migrate")) }}
{{- with .Values.localCluster }}
{{- $_ := set $jobs "connect" (dict "hook" "post-install,post-upgrade" "command" (list "ringside" "connect" .) "read" true) }}
{{- end }}
{{- range $component, $job := $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "ringside.metadata" (list $ $component) | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $job.hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- $pod := merge (dict "root" $ "component" $component "resources" $.Values.beat.resources "once" true) $job }}
    {{- include "ringside.pod" $pod | nindent 4 }}
{{- end }}
