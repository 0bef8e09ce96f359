{{/* A cluster has one install, so no object's name holds the release's. */}}

{{/* Takes a component. No label names a version: selectors must outlast an upgrade. */}}
{{- define "kubexpu.labels" -}}
app.kubernetes.io/name: kubexpu
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "kubexpu.minor" -}}
{{ (semver .Capabilities.KubeVersion.Version).Minor }}
{{- end }}

{{/* 1.30 has both admission policies and the node's name in a pod's token. */}}
{{- define "kubexpu.confinesAgents" -}}
{{ if and .Values.confineAgents (ge (include "kubexpu.minor" . | int) 30) }}true{{ end }}
{{- end }}

{{- define "kubexpu.agentUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:kubexpu-agent
{{- end }}

{{- define "kubexpu.metricsNames" -}}
--metrics-names={{ join "," .Values.metrics.names | default "none" }}
{{- end }}

{{- define "kubexpu.image" -}}
{{- $image := .Values.image }}
{{- $name := list (trimSuffix "/" $image.registry) $image.repository | compact | join "/" }}
{{- /* A number in a values file is read as a float, and would print as 2.0261e+07. */}}
{{- $tag := kindIs "float64" $image.tag | ternary (int64 $image.tag) $image.tag | toString }}
{{- $version := printf ":%s" (default .Chart.AppVersion $tag) }}
{{- if $image.digest }}{{ $version = printf "@%s" $image.digest }}{{ end -}}
image: {{ print $name $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* Takes the root, a component and its values. Our own pods never wait for our webhook. */}}
{{- define "kubexpu.podMetadata" -}}
{{- $own := include "kubexpu.labels" .component | fromYaml -}}
labels:
  {{- merge $own (dict "kubexpu.io/webhook" "ignore") (default dict .values.podLabels) | toYaml | nindent 2 }}
{{- with .values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes the root and a component's values. */}}
{{- define "kubexpu.podSpec" -}}
enableServiceLinks: false
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (default dict .values.nodeSelector) | toYaml | nindent 2 }}
{{- with .values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What the `restricted` Pod Security Standard asks of a container. */}}
{{- define "kubexpu.restricted" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  {{- /* The profiles of older engines refuse clone3 in a way that stops glibc's threads. */}}
  {{- if ge (include "kubexpu.minor" . | int) 23 }}
  seccompProfile: {type: RuntimeDefault}
  {{- end }}
{{- end }}

{{/*
A service account with its rights. Takes the root, a name, the rules for the cluster and for the
release's namespace as text, and perhaps annotations.
*/}}
{{- define "kubexpu.account" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $metadata := dict "name" .name "labels" (dict "app.kubernetes.io/name" "kubexpu") }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- $inNamespace := merge (dict "namespace" $namespace) $metadata -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $inNamespace | nindent 2 }}
{{- range $kind, $rules := dict "ClusterRole" .cluster "Role" .namespaced }}
{{- $own := eq $kind "Role" | ternary $inNamespace $metadata | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $own | nindent 2 }}
rules:
  {{- trim $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects: [{kind: ServiceAccount, name: {{ $.name }}, namespace: {{ quote $namespace }}}]
{{- end }}
{{- end }}
