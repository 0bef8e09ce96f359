{{- $scheduler := .Values.scheduler }}
{{- $namespace := .Release.Namespace }}
{{- $labels := include "kubexpu.labels" "scheduler" }}
{{- if eq (int $scheduler.metricsPort) (int $scheduler.webhookPort) }}
{{- fail "scheduler.metricsPort and scheduler.webhookPort must differ" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubexpu-scheduler
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  replicas: {{ int $scheduler.replicas }}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  strategy:
    {{- if $scheduler.hostNetwork }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      {{- include "kubexpu.podMetadata" (dict "component" "scheduler" "values" $scheduler) | nindent 6 }}
    spec:
      serviceAccountName: kubexpu-scheduler
      priorityClassName: {{ quote $scheduler.priorityClassName }}
      {{- if $scheduler.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- include "kubexpu.podSpec" (dict "root" . "values" $scheduler) | nindent 6 }}
      affinity:
        {{- with $scheduler.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          {{- range $key, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
          - weight: {{ $weight }}
            podAffinityTerm:
              topologyKey: {{ $key }}
              labelSelector:
                matchLabels:
                  {{- $labels | nindent 18 }}
          {{- end }}
        {{- end }}
      containers:
      - name: scheduler
        {{- include "kubexpu.image" . | nindent 8 }}
        args:
        - scheduler
        - --lease={{ $namespace }}/kubexpu-scheduler
        - --agent-user={{ include "kubexpu.agentUser" . }}
        - --webhook-port={{ int $scheduler.webhookPort }}
        - --certificate-seconds={{ int $scheduler.certificateSeconds }}
        - --reserve-after={{ int $scheduler.reserveAfterSeconds }}
        - --turn-after={{ int $scheduler.turnAfterSeconds }}
        - --keep-place={{ int $scheduler.keepPlaceSeconds }}
        - --metrics-port={{ int $scheduler.metricsPort }}
        - {{ include "kubexpu.metricsNames" . }}
        {{- if not .Values.installDefinitions }}
        - --no-definitions
        {{- end }}
        {{- range $name, $handler := .Values.runtimeClasses }}
        {{- with $handler }}
        - --runtime-class={{ $name }}={{ . }}
        {{- end }}
        {{- end }}
        {{- range $scheduler.alsoServe }}
        - --also-serve={{ . }}
        {{- end }}
        {{- range $scheduler.tiers }}
        - --tier={{ . }}
        {{- end }}
        {{- range $scheduler.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ int $scheduler.webhookPort }}}
        {{- with $scheduler.metricsPort }}
        - {name: metrics, containerPort: {{ int . }}}
        {{- end }}
        # The port opens once the replica has read the whole cluster, which may take minutes.
        startupProbe:
          httpGet: {scheme: HTTPS, port: webhook, path: /readyz}
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 900
        readinessProbe:
          httpGet: {scheme: HTTPS, port: webhook, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {scheme: HTTPS, port: webhook, path: /livez}
          periodSeconds: 20
          timeoutSeconds: 10
        {{- include "kubexpu.restricted" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          {{- toYaml $scheduler.resources | nindent 10 }}
{{- if $scheduler.disruptionBudget }}
---
apiVersion: policy/{{ ge (include "kubexpu.minor" . | int) 21 | ternary "v1" "v1beta1" }}
kind: PodDisruptionBudget
metadata:
  name: kubexpu-scheduler
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
{{- end }}
