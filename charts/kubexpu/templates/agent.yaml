{{- $agent := .Values.agent }}
{{- $namespace := .Release.Namespace }}
{{- if eq (int $agent.metricsPort) (int $agent.probePort) }}
{{- fail "agent.metricsPort and agent.probePort must differ" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubexpu-agent
  namespace: {{ quote $namespace }}
  labels:
    {{- include "kubexpu.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "kubexpu.labels" "agent" | nindent 6 }}
  # Never a surge: a node has one ledger, and one socket for each resource.
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson $agent.maxUnavailable }}}
  template:
    metadata:
      {{- include "kubexpu.podMetadata" (dict "component" "agent" "values" $agent) | nindent 6 }}
    spec:
      serviceAccountName: kubexpu-agent
      priorityClassName: {{ quote $agent.priorityClassName }}
      # Metrics are served at the node's address, and drivers name processes by the host's ids.
      hostNetwork: true
      hostPID: true
      terminationGracePeriodSeconds: 10
      {{- include "kubexpu.podSpec" (dict "root" . "values" $agent) | nindent 6 }}
      {{- with $agent.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if $agent.setUpRuntime }}
      initContainers:
      - name: set-up-runtime
        {{- include "kubexpu.image" . | nindent 8 }}
        args: [setup, runtime, --host-root=/host, --unattended]
        securityContext: {privileged: true, runAsUser: 0}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          {{- toYaml $agent.resources | nindent 10 }}
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      {{- end }}
      containers:
      - name: agent
        {{- include "kubexpu.image" . | nindent 8 }}
        args:
        - agent
        - --host-root=/host
        - {{ print "--kubelet-dir=" $agent.kubeletDir | quote }}
        - --profiles={{ $namespace }}/kubexpu-profiles
        - --slices-per-card={{ int $agent.slicesPerCard }}
        - --quarantine-after={{ int $agent.quarantineAfter }}
        - --quarantine-hours={{ int $agent.quarantineHours }}
        - --probe-port={{ int $agent.probePort }}
        - --metrics-port={{ int $agent.metricsPort }}
        - {{ include "kubexpu.metricsNames" . }}
        {{- range $agent.metricsAddresses }}
        - {{ print "--metrics-address=" . | quote }}
        {{- end }}
        {{- if $agent.cceNames }}
        - --cce-names
        {{- end }}
        {{- if $agent.evictOnFault }}
        - --evict-on-fault
        {{- end }}
        {{- if $agent.resetIdleChips }}
        - --reset-idle-chips
        {{- end }}
        {{- range $agent.driverFiles }}
        - {{ print "--driver-file=" . | quote }}
        {{- end }}
        {{- range $agent.tolerateProcesses }}
        - {{ print "--tolerate-process=" . | quote }}
        {{- end }}
        {{- range $agent.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        {{- /* No port is declared: with dcgm-exporter on 9400 the pod would never be placed. */}}
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: {{ int $agent.probePort }}, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        # Resetting GPUs keeps it silent for two minutes.
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: {{ int $agent.probePort }}, path: /livez}
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 10
        securityContext: {privileged: true, runAsUser: 0}
        # The usual one is in /dev, which is the host's.
        terminationMessagePath: /run/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          {{- toYaml $agent.resources | nindent 10 }}
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        # A privileged container's own /dev lacks the devices that appear after its start.
        - {name: dev, mountPath: /dev}
        - {name: kubelet, mountPath: {{ quote $agent.kubeletDir }}, mountPropagation: HostToContainer}
        - {name: plugins, mountPath: {{ clean (print $agent.kubeletDir "/device-plugins") | quote }}}
        - {name: state, mountPath: /var/lib/kubexpu}
        - {name: cdi, mountPath: /var/run/cdi}
      volumes:
      - {name: host, hostPath: {path: /, type: Directory}}
      - {name: dev, hostPath: {path: /dev, type: Directory}}
      - {name: kubelet, hostPath: {path: {{ quote $agent.kubeletDir }}, type: Directory}}
      # Kubelet keeps this one here, whatever its root directory.
      - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
      - {name: state, hostPath: {path: /var/lib/kubexpu, type: DirectoryOrCreate}}
      - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
{{- with .Values.profiles }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubexpu-profiles
  namespace: {{ quote $namespace }}
  labels:
    {{- include "kubexpu.labels" "agent" | nindent 4 }}
data:
  {{- range $vendor, $text := . }}
  {{ $vendor }}.toml: {{ toJson $text }}
  {{- end }}
{{- end }}
