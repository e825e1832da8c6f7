{{- $name := print (include "ringside.name" .) "-reader" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ringside.metadata" (list . "reader") | nindent 2 }}
{{- /* The rules are those of deploy/rbac.yaml. */}}
{{- range .Files.Get "rbac.yaml" | splitList "\n---" }}
{{- $role := fromYaml . }}
{{- if and $.Values.localCluster (eq (toString $role.kind) "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $.Release.Namespace }}
  labels: {{- include "ringside.labels" (list $ "reader") | nindent 4 }}
rules: {{- toYaml $role.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $.Release.Namespace }}
  labels: {{- include "ringside.labels" (list $ "reader") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-{{ $.Release.Namespace }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
