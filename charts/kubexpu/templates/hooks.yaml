{{- /* Each hook's rights exist only while it runs. */}}

{{- define "kubexpu.prepare.clusterRules" }}
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .Release.Namespace }}]
  verbs: [get, patch]
{{- end }}

{{- define "kubexpu.prepare.namespacedRules" }}
- {apiGroups: [""], resources: [pods], verbs: [list, create]}
{{- end }}

{{- define "kubexpu.clean.clusterRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
{{- end }}

{{- define "kubexpu.clean.namespacedRules" }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [kubexpu-webhook], verbs: [delete]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubexpu-scheduler]
  verbs: [delete]
{{- end }}

{{- $hooks := dict }}
{{- $namespace := lookup "v1" "Namespace" "" .Release.Namespace }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "" $namespace }}
{{- if and .Values.hooks.prepare (ge (include "kubexpu.minor" . | int) 23) }}
{{- if not $level }}
{{- /* `helm upgrade --install` takes the retry of a failed install for an upgrade. */}}
{{- if not (lookup "apps/v1" "DaemonSet" .Release.Namespace "kubexpu-agent") }}
{{- $_ := set $hooks "prepare" "pre-install,pre-upgrade" }}
{{- end }}
{{- else if ne $level "privileged" }}
{{- fail (printf "the namespace %s enforces the Pod Security level %s, and the agent is privileged. Install into a new namespace with --create-namespace, or run: kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged" .Release.Namespace $level .Release.Namespace) }}
{{- end }}
{{- end }}
{{- if .Values.hooks.clean }}{{ $_ := set $hooks "clean" "post-delete" }}{{ end }}

{{- range $job, $event := $hooks }}
{{- $annotations := dict "helm.sh/hook" $event
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
---
{{ include "kubexpu.account" (dict "root" $ "name" (print "kubexpu-" $job)
  "annotations" (merge (dict "helm.sh/hook-weight" "-1") $annotations)
  "cluster" (include (printf "kubexpu.%s.clusterRules" $job) $)
  "namespaced" (include (printf "kubexpu.%s.namespacedRules" $job) $)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: kubexpu-{{ $job }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "kubexpu.labels" $job | nindent 4 }}
  annotations:
    {{- merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $annotations | toYaml | nindent 4 }}
spec:
  backoffLimit: 0
  # One that waits for its image must not run long after Helm has given up.
  activeDeadlineSeconds: 280
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- include "kubexpu.podMetadata" (dict "component" $job "values" $.Values.scheduler) | nindent 6 }}
    spec:
      serviceAccountName: kubexpu-{{ $job }}
      restartPolicy: Never
      {{- include "kubexpu.podSpec" (dict "root" $ "values" $.Values.scheduler) | nindent 6 }}
      containers:
      - name: {{ $job }}
        {{- include "kubexpu.image" $ | nindent 8 }}
        args: [cluster, {{ $job }}, --namespace={{ $.Release.Namespace }}]
        {{- include "kubexpu.restricted" $ | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests: {cpu: 50m, memory: 64Mi}
{{- end }}
