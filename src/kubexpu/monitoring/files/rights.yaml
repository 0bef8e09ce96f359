# What Prometheus must be able to read, to find the agents and the scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubexpu-prometheus}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubexpu-prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubexpu-prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kubexpu-prometheus, namespace: kubexpu}
rules:
- {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kubexpu-prometheus, namespace: kubexpu}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}]
