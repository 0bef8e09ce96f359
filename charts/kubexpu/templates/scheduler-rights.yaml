{{- define "kubexpu.scheduler.clusterRules" }}
# What it places pods by.
- {apiGroups: [""], resources: [nodes, pods, namespaces, resourcequotas], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
# Binding, preemption and recovery.
- {apiGroups: [""], resources: [pods], verbs: [get, patch, delete]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
- apiGroups: [""]
  resources: [persistentvolumes, persistentvolumeclaims]
  verbs: [get, list, watch, patch]
# Gangs and queues.
- {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch, patch]}
- {apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}
- {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [list, watch, create]}
- {apiGroups: [scheduling.volcano.sh], resources: [queues/status], verbs: [patch]}
# Rank tables, a member's variables, and a job's record of recovery.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}
# The workloads whose marks a pod inherits.
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
- apiGroups: [batch.volcano.sh, mindxdl.gitee.com, kubeflow.org, trainer.kubeflow.org,
    jobset.x-k8s.io, leaderworkerset.x-k8s.io, ray.io]
  resources: [jobs, ascendjobs, pytorchjobs, tfjobs, mpijobs, paddlejobs, xgboostjobs, jaxjobs,
    trainjobs, jobsets, leaderworkersets, rayclusters, rayjobs, rayservices]
  verbs: [get]
# The certificates that the API server trusts our webhooks by.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [kubexpu]
  verbs: [list, watch, patch]
{{- if .Values.installDefinitions }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
{{- end }}
{{- if default dict .Values.runtimeClasses | values | compact }}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [create]}
{{- end }}
{{- end }}

{{- define "kubexpu.scheduler.namespacedRules" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubexpu-scheduler]
  verbs: [get, patch]
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [kubexpu-webhook]
  verbs: [list, watch, patch]
{{- end }}

{{- include "kubexpu.account" (dict "root" . "name" "kubexpu-scheduler"
  "cluster" (include "kubexpu.scheduler.clusterRules" .)
  "namespaced" (include "kubexpu.scheduler.namespacedRules" .)) }}
