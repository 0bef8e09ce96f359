{{- /* RBAC can only let every agent patch every node and pod. These policies narrow that. */}}

{{- define "kubexpu.policy.node" -}}
variables:
- name: own
  expression: >-
    request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
- name: target
  expression: >-
    request.kind.kind == 'Node' ? oldObject.metadata.name : oldObject.spec.?nodeName.orValue('')
validations:
- expression: variables.own != ''
  message: an agent's token must be that of a pod on a node
  reason: Forbidden
- expression: variables.own == variables.target
  messageExpression: "'the agent of ' + variables.own + ' may change only that node and its pods'"
  reason: Forbidden
{{- end }}

{{- define "kubexpu.policy.fields" -}}
variables:
- name: isNode
  expression: request.kind.kind == 'Node'
{{- range $field := list "labels" "annotations" }}
- name: {{ $field }}
  expression: >-
    [[object.metadata.?{{ $field }}.orValue({}), oldObject.metadata.?{{ $field }}.orValue({})]].map(both,
    both[0].filter(key, !(key in both[1]) || both[1][key] != both[0][key]) +
    both[1].filter(key, !(key in both[0])))[0]
{{- end }}
validations:
- expression: >-
    object.?spec == oldObject.?spec &&
    object.metadata.?finalizers == oldObject.metadata.?finalizers &&
    object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
  message: an agent may change only labels and annotations
  reason: Forbidden
- expression: >-
    variables.annotations.all(key, key.startsWith('kubexpu.io/') || !variables.isNode &&
    (key.startsWith('huawei.com/') || key.startsWith('ascend.kubectl.kubernetes.io/')))
  message: an agent may change only kubexpu's annotations, and on a pod also Ascend's
  reason: Forbidden
# Profiles may name any label, so as with kubelet only Kubernetes' own are out of reach.
- expression: >-
    variables.labels.all(key, variables.isNode && (key == 'node.kubernetes.io/npu.chip.name' ||
    !key.matches('^(.*[.])?(kubernetes|k8s)[.]io/')))
  message: an agent may change no label of a pod, and none of a node's under kubernetes.io or k8s.io
  reason: Forbidden
{{- end }}

{{- if include "kubexpu.confinesAgents" . }}
{{- range $name := list "node" "fields" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubexpu-agent-{{ $name }}
  labels:
    {{- include "kubexpu.labels" "agent" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes, pods], operations: [UPDATE], scope: "*"}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == '{{ include "kubexpu.agentUser" $ }}'
  {{- include (print "kubexpu.policy." $name) $ | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubexpu-agent-{{ $name }}
  labels:
    {{- include "kubexpu.labels" "agent" | nindent 4 }}
spec:
  policyName: kubexpu-agent-{{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
