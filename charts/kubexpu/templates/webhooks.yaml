{{- define "kubexpu.notOptedOut" -}}
{key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}
{{- end }}

{{- define "kubexpu.routedNamespaces" -}}
namespaceSelector:
  {{- with .Values.routing.namespaceLabels }}
  matchLabels: {{ toJson . }}
  {{- end }}
  matchExpressions:
  - {{ include "kubexpu.notOptedOut" . }}
  {{- with .Values.routing.namespaces }}
  - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}

{{- /* Takes the root and a path. There is no caBundle: the schedulers write it, and as no release
of the chart has that field, no upgrade, rollback or apply takes it away. */}}
{{- define "kubexpu.webhookCall" -}}
clientConfig:
  service: {namespace: {{ quote .root.Release.Namespace }}, name: kubexpu-webhook, path: {{ .path }}}
admissionReviewVersions: [v1]
timeoutSeconds: 2
{{- end }}

{{- $minor := include "kubexpu.minor" . | int }}
{{- if and .Values.routing.namespaces (lt $minor 21) }}
{{- fail "before Kubernetes 1.21 a webhook cannot select namespaces by name; label them, and set routing.namespaceLabels" }}
{{- end }}
{{- $validate := include "kubexpu.webhookCall" (dict "root" . "path" "/validate") }}
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-webhook
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubexpu.labels" "webhook" | nindent 4 }}
spec:
  selector:
    {{- include "kubexpu.labels" "scheduler" | nindent 4 }}
  ports: [{name: https, port: 443, targetPort: webhook}]
---
# Every hook that a user's request meets fails open, so kubexpu being down stops no pod.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubexpu
  labels:
    {{- include "kubexpu.labels" "webhook" | nindent 4 }}
webhooks:
- name: pods.kubexpu.io
  {{- include "kubexpu.webhookCall" (dict "root" . "path" "/mutate") | nindent 2 }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  {{- include "kubexpu.routedNamespaces" . | nindent 2 }}
  objectSelector:
    matchExpressions: [{{ include "kubexpu.notOptedOut" . }}]
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kubexpu
  labels:
    {{- include "kubexpu.labels" "webhook" | nindent 4 }}
webhooks:
- name: workloads.kubexpu.io
  {{- $validate | nindent 2 }}
  rules:
  - apiGroups: [apps, batch]
    apiVersions: [v1, v1beta1]
    resources: [deployments, statefulsets, daemonsets, jobs, cronjobs]
    operations: [CREATE, UPDATE]
    scope: Namespaced
  {{- include "kubexpu.routedNamespaces" . | nindent 2 }}
  objectSelector:
    matchExpressions: [{{ include "kubexpu.notOptedOut" . }}]
  failurePolicy: Ignore
  sideEffects: None
# A tenant must not be able to opt out of this one.
- name: assignments.kubexpu.io
  {{- $validate | nindent 2 }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: Namespaced}
  {{- if ge $minor 28 }}
  matchConditions:
  - name: has-assignment-or-rank
    expression: >-
      has(object.metadata.annotations) && 'kubexpu.io/assignment' in object.metadata.annotations ||
      has(object.metadata.annotations) && 'kubexpu.io/rank' in object.metadata.annotations ||
      has(oldObject.metadata.annotations) && 'kubexpu.io/rank' in oldObject.metadata.annotations
  {{- end }}
  failurePolicy: Ignore
  sideEffects: None
# Nor out of the namespace's quota. This hook sees a pod as it will be stored.
- name: quotas.kubexpu.io
  {{- $validate | nindent 2 }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  {{- include "kubexpu.routedNamespaces" . | nindent 2 }}
  {{- if ge $minor 28 }}
  matchConditions:
  - name: asks-for-cards
    expression: >-
      (object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : []))
      .exists(each, has(each.resources.limits) && each.resources.limits.exists(name,
      name.matches('^(nvidia[.]com|huawei[.]com|volcano[.]sh)/')))
  {{- end }}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
{{- if include "kubexpu.confinesAgents" . }}
# An Eviction does not name the pod's node, so no policy can judge it. Only agents meet this hook.
- name: evictions.kubexpu.io
  {{- include "kubexpu.webhookCall" (dict "root" . "path" "/evict") | nindent 2 }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods/eviction]
    operations: [CREATE]
    scope: Namespaced
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == '{{ include "kubexpu.agentUser" . }}'
  failurePolicy: Fail
  sideEffects: None
{{- end }}
