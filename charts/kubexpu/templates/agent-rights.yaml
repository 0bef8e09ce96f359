{{- define "kubexpu.agent.clusterRules" }}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
{{- end }}

{{- define "kubexpu.agent.namespacedRules" }}
# Hardware profiles, and rank tables.
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- end }}

{{- include "kubexpu.account" (dict "root" . "name" "kubexpu-agent"
  "cluster" (include "kubexpu.agent.clusterRules" .)
  "namespaced" (include "kubexpu.agent.namespacedRules" .)) }}
