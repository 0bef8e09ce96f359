{{- $metrics := .Values.metrics }}
{{- $namespace := .Release.Namespace }}
{{- $hasOperator := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor" }}
{{- $discovery := $metrics.discovery }}
{{- if eq $discovery "auto" }}{{ $discovery = ternary "operator" "annotations" $hasOperator }}{{ end }}

{{- /* A monitor without the labels that its Prometheus selects by is ignored in silence. */}}
{{- $labels := merge (dict "app.kubernetes.io/name" "kubexpu") (default dict $metrics.labels) }}
{{- $readers := default list $metrics.readers }}
{{- if and (eq $discovery "operator") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus") }}
{{- range $prometheus := (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items }}
{{- range list "serviceMonitorSelector" "ruleSelector" }}
{{- $labels = merge $labels (dig "spec" . "matchLabels" dict $prometheus) }}
{{- end }}
{{- with $prometheus.spec.serviceAccountName }}
{{- $readers = append $readers (print $prometheus.metadata.namespace "/" .) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $component := list "agent" "scheduler" }}
{{- with $port := (get $.Values $component).metricsPort | int }}
---
# Headless, as each pod is scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-{{ $component }}-metrics
  namespace: {{ quote $namespace }}
  labels:
    {{- include "kubexpu.labels" $component | nindent 4 }}
  {{- if eq $discovery "annotations" }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: {{ quote $port }}
    prometheus.io/path: /metrics
  {{- end }}
spec:
  clusterIP: None
  selector:
    {{- include "kubexpu.labels" $component | nindent 4 }}
  ports: [{name: metrics, port: {{ $port }}}]
{{- if eq $discovery "operator" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kubexpu-{{ $component }}
  namespace: {{ quote $namespace }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {matchNames: [{{ quote $namespace }}]}
  selector:
    matchLabels:
      {{- include "kubexpu.labels" $component | nindent 6 }}
  endpoints:
  - port: metrics
    honorLabels: true
    relabelings:
    {{- if eq $component "agent" }}
    - {action: labeldrop, regex: pod|namespace|container}
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
    {{- end }}
    - {action: replace, replacement: kubexpu-{{ $component }}, targetLabel: job}
{{- end }}
{{- end }}
{{- end }}

{{- if eq $discovery "operator" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kubexpu
  namespace: {{ quote $namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- with $readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubexpu-metrics-readers
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/name: kubexpu}
rules:
- {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubexpu-metrics-readers
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/name: kubexpu}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-metrics-readers}
subjects:
{{- range uniq . }}
- {kind: ServiceAccount, namespace: {{ dir . | quote }}, name: {{ base . | quote }}}
{{- end }}
{{- end }}

{{- if $metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubexpu-dashboard
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/name: kubexpu, grafana_dashboard: "1"}
data:
  kubexpu.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
