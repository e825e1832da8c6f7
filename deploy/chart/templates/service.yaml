apiVersion: v1
kind: Service
metadata: {{- include "ringside.metadata" (list . "web") | nindent 2 }}
spec:
  selector: {{- include "ringside.labels" (list . "web") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if .Values.ingress.enabled }}
{{- $url := required "An ingress needs `url`, such as https://ops.example.com/ringside." .Values.url | urlParse }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "ringside.metadata" (list . "web") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend: {service: {name: {{ include "ringside.name" . }}-web, port: {name: http}}}
{{- end }}
