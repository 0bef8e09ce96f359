{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: kubexpu
    {{- range list "enforce" "warn" "audit" }}
    pod-security.kubernetes.io/{{ . }}: privileged
    {{- end }}
{{- end }}
