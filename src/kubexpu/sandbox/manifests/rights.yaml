apiVersion: v1
kind: Namespace
metadata: {name: kubexpu}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubexpu-agent, namespace: kubexpu}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubexpu-agent}
rules:
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubexpu-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubexpu-agent}
subjects: [{kind: ServiceAccount, name: kubexpu-agent, namespace: kubexpu}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kubexpu-agent, namespace: kubexpu}
rules:
# Hardware profiles, and rank tables.
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kubexpu-agent, namespace: kubexpu}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-agent}
subjects: [{kind: ServiceAccount, name: kubexpu-agent, namespace: kubexpu}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubexpu-scheduler, namespace: kubexpu}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubexpu-scheduler}
rules:
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, delete]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
- {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch, patch]}
- {apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
- {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [list, watch, create]}
- {apiGroups: [scheduling.volcano.sh], resources: [queues/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch, patch]}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
- {apiGroups: [apps, batch], resources: [replicasets, statefulsets, jobs, cronjobs], verbs: [get]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
# Recovery: a job's labels, its record, and the finalizer by which a Job counts failures.
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
- apiGroups: [batch.volcano.sh, mindxdl.gitee.com, kubeflow.org, trainer.kubeflow.org, jobset.x-k8s.io, leaderworkerset.x-k8s.io, ray.io]
  resources: [jobs, ascendjobs, pytorchjobs, tfjobs, mpijobs, paddlejobs, xgboostjobs, jaxjobs, trainjobs, jobsets, leaderworkersets, rayclusters, rayjobs, rayservices]
  verbs: [get]
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubexpu-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubexpu-scheduler}
subjects: [{kind: ServiceAccount, name: kubexpu-scheduler, namespace: kubexpu}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kubexpu-scheduler, namespace: kubexpu}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kubexpu-scheduler], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kubexpu-scheduler, namespace: kubexpu}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-scheduler}
subjects: [{kind: ServiceAccount, name: kubexpu-scheduler, namespace: kubexpu}]
