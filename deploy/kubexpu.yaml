# kubexpu for Kubernetes 1.30 and later. scripts/chart renders this from the chart.
---
# Source: kubexpu/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "kubexpu"
  # Users keep objects of their own here, so it lacks the label that an uninstall deletes by.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
    pod-security.kubernetes.io/audit: privileged

---
# Source: kubexpu/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubexpu-scheduler
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: scheduler
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kubexpu
      app.kubernetes.io/component: scheduler

---
# Source: kubexpu/templates/agent-rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-agent
  namespace: kubexpu
---
# Source: kubexpu/templates/scheduler-rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-scheduler
  namespace: kubexpu
---
# Source: kubexpu/templates/metrics.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubexpu-dashboard
  namespace: "kubexpu"
  labels: {app.kubernetes.io/name: kubexpu, grafana_dashboard: "1"}
data:
  kubexpu.json: "{\"graphTooltip\":1,\"panels\":[{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"text\",\"value\":null}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":0,\"y\":0},\"id\":1,\"targets\":[{\"expr\":\"count(kubexpu_chip_healthy{node=~\\\"$node\\\"})\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Chips\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Faulty, cordoned or held for another reason.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"green\",\"value\":null},{\"color\":\"red\",\"value\":1}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":4,\"y\":0},\"id\":2,\"targets\":[{\"expr\":\"sum(max by (node, chip) ((1 - kubexpu_chip_healthy{node=~\\\"$node\\\"}) or kubexpu_chip_held{node=~\\\"$node\\\"}))\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Out of service\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Chips whose driver does not answer. The panels below leave them out.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"green\",\"value\":null},{\"color\":\"red\",\"value\":1}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":8,\"y\":0},\"id\":3,\"targets\":[{\"expr\":\"sum(1 - kubexpu_chip_reading_fresh{node=~\\\"$node\\\"})\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Without a reading\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"text\",\"value\":null}]},\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":12,\"y\":0},\"id\":4,\"targets\":[{\"expr\":\"sum(kubexpu_chip_memory_booked_bytes{node=~\\\"$node\\\"}) / sum(kubexpu_chip_memory_bookable_bytes{node=~\\\"$node\\\"})\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Memory booked\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"text\",\"value\":null}]},\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":16,\"y\":0},\"id\":5,\"targets\":[{\"expr\":\"avg(kubexpu_chip_utilization_ratio{node=~\\\"$node\\\"})\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Compute used\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In the whole cluster.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"text\",\"value\":null}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":20,\"y\":0},\"id\":6,\"targets\":[{\"expr\":\"sum(kubexpu_scheduler_waiting_pods)\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Waiting pods\",\"type\":\"stat\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":4},\"id\":7,\"title\":\"Booked beside used\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In whole chips. A GPU in MIG mode reports no use.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":5},\"id\":8,\"targets\":[{\"expr\":\"sum(kubexpu_chip_compute_booked_ratio{node=~\\\"$node\\\"})\",\"legendFormat\":\"booked\",\"refId\":\"A\"},{\"expr\":\"sum(kubexpu_chip_utilization_ratio{node=~\\\"$node\\\"})\",\"legendFormat\":\"used\",\"refId\":\"B\"}],\"title\":\"Compute\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"bytes\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":5},\"id\":9,\"targets\":[{\"expr\":\"sum(kubexpu_chip_memory_booked_bytes{node=~\\\"$node\\\"})\",\"legendFormat\":\"booked\",\"refId\":\"A\"},{\"expr\":\"sum(kubexpu_chip_memory_used_bytes{node=~\\\"$node\\\"})\",\"legendFormat\":\"used\",\"refId\":\"B\"}],\"title\":\"Memory\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In whole chips. A container with no share counts as nothing.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":5},\"id\":10,\"targets\":[{\"expr\":\"sum by (workload_namespace) (clamp_min(kubexpu_container_compute_share_ratio{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"} - kubexpu_container_compute_used_ratio, 0))\",\"legendFormat\":\"{{workload_namespace}}\",\"refId\":\"A\"}],\"title\":\"Compute booked but idle, by namespace\",\"type\":\"timeseries\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":13},\"id\":11,\"title\":\"Pods (the 32 highest)\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Of one chip, so a pod with two can reach 200%.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":14},\"id\":12,\"targets\":[{\"expr\":\"topk(32, sum by (workload_namespace, workload_pod) (kubexpu_container_compute_used_ratio{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"}))\",\"legendFormat\":\"{{workload_namespace}}/{{workload_pod}}\",\"refId\":\"A\"}],\"title\":\"Compute used\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"bytes\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":14},\"id\":13,\"targets\":[{\"expr\":\"topk(32, sum by (workload_namespace, workload_pod) (kubexpu_container_memory_used_bytes{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"}))\",\"legendFormat\":\"{{workload_namespace}}/{{workload_pod}}\",\"refId\":\"A\"}],\"title\":\"Memory used\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"On the pod's fullest chip.\",\"fieldConfig\":{\"defaults\":{\"max\":1,\"min\":0,\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":14},\"id\":14,\"targets\":[{\"expr\":\"topk(32, max by (workload_namespace, workload_pod) (kubexpu_container_memory_used_bytes{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"} / kubexpu_container_memory_limit_bytes))\",\"legendFormat\":\"{{workload_namespace}}/{{workload_pod}}\",\"refId\":\"A\"}],\"title\":\"Memory used, of the limit\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"For slices: the part of the time for which launches were held back.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":22},\"id\":15,\"targets\":[{\"expr\":\"topk(32, max by (workload_namespace, workload_pod) (rate(kubexpu_container_throttled_seconds_total{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"}[$__rate_interval])))\",\"legendFormat\":\"{{workload_namespace}}/{{workload_pod}}\",\"refId\":\"A\"}],\"title\":\"Time throttled\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"For slices: since the container started.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":22},\"id\":16,\"targets\":[{\"expr\":\"topk(32, sum by (workload_namespace, workload_pod) (kubexpu_container_allocations_refused_total{node=~\\\"$node\\\", workload_namespace=~\\\"$namespace\\\"}))\",\"legendFormat\":\"{{workload_namespace}}/{{workload_pod}}\",\"refId\":\"A\"}],\"title\":\"Allocations refused\",\"type\":\"timeseries\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":30},\"id\":17,\"title\":\"Chips (the 32 highest)\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"max\":1,\"min\":0,\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":31},\"id\":18,\"targets\":[{\"expr\":\"topk(32, max by (node, index) (kubexpu_chip_utilization_ratio{node=~\\\"$node\\\"}))\",\"legendFormat\":\"{{node}} #{{index}}\",\"refId\":\"A\"}],\"title\":\"Utilisation\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"bytes\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":31},\"id\":19,\"targets\":[{\"expr\":\"topk(32, max by (node, index) (kubexpu_chip_memory_used_bytes{node=~\\\"$node\\\"}))\",\"legendFormat\":\"{{node}} #{{index}}\",\"refId\":\"A\"}],\"title\":\"Memory used\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"celsius\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":31},\"id\":20,\"targets\":[{\"expr\":\"topk(32, max by (node, index) (kubexpu_chip_temperature_celsius{node=~\\\"$node\\\"}))\",\"legendFormat\":\"{{node}} #{{index}}\",\"refId\":\"A\"}],\"title\":\"Temperature\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"watt\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":39},\"id\":21,\"targets\":[{\"expr\":\"topk(32, sum by (node) (kubexpu_chip_power_watts{node=~\\\"$node\\\"}))\",\"legendFormat\":\"{{node}}\",\"refId\":\"A\"}],\"title\":\"Power, by node\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"hertz\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":39},\"id\":22,\"targets\":[{\"expr\":\"topk(32, max by (node, index) (kubexpu_chip_core_clock_hertz{node=~\\\"$node\\\"}))\",\"legendFormat\":\"{{node}} #{{index}}\",\"refId\":\"A\"}],\"title\":\"Core clock\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In the last hour.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":39},\"id\":23,\"targets\":[{\"expr\":\"sum(increase(kubexpu_chip_ecc_corrected_errors_total{node=~\\\"$node\\\"}[1h]))\",\"legendFormat\":\"corrected\",\"refId\":\"A\"},{\"expr\":\"sum(increase(kubexpu_chip_ecc_uncorrected_errors_total{node=~\\\"$node\\\"}[1h]))\",\"legendFormat\":\"uncorrected\",\"refId\":\"B\"}],\"title\":\"Memory errors\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Since each agent started.\",\"fieldConfig\":{\"defaults\":{\"noValue\":\"No chip has had a fault\",\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":47},\"id\":24,\"targets\":[{\"expr\":\"sum by (node, chip, code, effect) (kubexpu_chip_faults_total{node=~\\\"$node\\\"})\",\"format\":\"table\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Faults\",\"transformations\":[{\"id\":\"organize\",\"options\":{\"excludeByName\":{\"Time\":true},\"indexByName\":{\"Value\":4,\"chip\":1,\"code\":2,\"effect\":3,\"node\":0},\"renameByName\":{\"Value\":\"Times\",\"chip\":\"Chip\",\"code\":\"Code\",\"effect\":\"Effect\",\"node\":\"Node\"}}}],\"type\":\"table\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"These are missing from the panels, and not drawn as zero.\",\"fieldConfig\":{\"defaults\":{\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":47},\"id\":25,\"targets\":[{\"expr\":\"count by (model, metric) (kubexpu_chip_unsupported{node=~\\\"$node\\\"})\",\"format\":\"table\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"What chips cannot report\",\"transformations\":[{\"id\":\"organize\",\"options\":{\"excludeByName\":{\"Time\":true},\"indexByName\":{\"Value\":2,\"metric\":1,\"model\":0},\"renameByName\":{\"Value\":\"Chips\",\"metric\":\"Metric\",\"model\":\"Model\"}}}],\"type\":\"table\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":55},\"id\":26,\"title\":\"Scheduler\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":56},\"id\":27,\"targets\":[{\"expr\":\"sum by (reason) (kubexpu_scheduler_waiting_pods)\",\"legendFormat\":\"{{reason}}\",\"refId\":\"A\"}],\"title\":\"Waiting pods, by reason\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"For one pod or gang.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":56},\"id\":28,\"targets\":[{\"expr\":\"histogram_quantile(0.5, sum by (le) (rate(kubexpu_scheduler_decision_duration_seconds_bucket[$__rate_interval])))\",\"legendFormat\":\"median\",\"refId\":\"A\"},{\"expr\":\"histogram_quantile(0.99, sum by (le) (rate(kubexpu_scheduler_decision_duration_seconds_bucket[$__rate_interval])))\",\"legendFormat\":\"99th percentile\",\"refId\":\"B\"}],\"title\":\"Time to decide\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":56},\"id\":29,\"targets\":[{\"expr\":\"sum by (state) (kubexpu_scheduler_gangs)\",\"legendFormat\":\"{{state}}\",\"refId\":\"A\"}],\"title\":\"Gangs\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Cards in use, beside the fair share.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":64},\"id\":30,\"targets\":[{\"expr\":\"sum by (queue, resource) (kubexpu_scheduler_queue_used{resource!~\\\"cpu|memory|pods\\\"})\",\"legendFormat\":\"{{queue}} {{resource}} used\",\"refId\":\"A\"},{\"expr\":\"sum by (queue, resource) (kubexpu_scheduler_queue_deserved{resource!~\\\"cpu|memory|pods\\\"})\",\"legendFormat\":\"{{queue}} {{resource}} deserved\",\"refId\":\"B\"}],\"title\":\"Queues\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In the last hour.\",\"fieldConfig\":{\"defaults\":{\"decimals\":0,\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":64},\"id\":31,\"targets\":[{\"expr\":\"sum by (cause) (increase(kubexpu_scheduler_preempted_pods_total[1h]))\",\"legendFormat\":\"{{cause}}\",\"refId\":\"A\"}],\"title\":\"Pods preempted\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"The part of the free capacity that lies on a partly booked chip, or node.\",\"fieldConfig\":{\"defaults\":{\"max\":1,\"min\":0,\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":64},\"id\":32,\"targets\":[{\"expr\":\"max by (model, scope) (kubexpu_scheduler_fragmentation_ratio)\",\"legendFormat\":\"{{model}}, by {{scope}}\",\"refId\":\"A\"}],\"title\":\"Fragmentation\",\"type\":\"timeseries\"}],\"refresh\":\"30s\",\"schemaVersion\":36,\"tags\":[\"gpu\",\"npu\"],\"templating\":{\"list\":[{\"label\":\"Prometheus\",\"name\":\"datasource\",\"query\":\"prometheus\",\"type\":\"datasource\"},{\"allValue\":\".*\",\"current\":{\"text\":\"All\",\"value\":\"$__all\"},\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"includeAll\":true,\"label\":\"Node\",\"multi\":true,\"name\":\"node\",\"query\":\"label_values(kubexpu_agent_info, node)\",\"refresh\":2,\"sort\":1,\"type\":\"query\"},{\"allValue\":\".*\",\"current\":{\"text\":\"All\",\"value\":\"$__all\"},\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"includeAll\":true,\"label\":\"Namespace\",\"multi\":true,\"name\":\"namespace\",\"query\":\"label_values(kubexpu_container_memory_limit_bytes, workload_namespace)\",\"refresh\":2,\"sort\":1,\"type\":\"query\"}]},\"time\":{\"from\":\"now-3h\",\"to\":\"now\"},\"title\":\"kubexpu\",\"uid\":\"kubexpu\"}"

---
# Source: kubexpu/templates/agent-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-agent
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
---
# Source: kubexpu/templates/scheduler-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-scheduler
rules:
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
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [create]}
---
# Source: kubexpu/templates/agent-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubexpu-agent}
subjects: [{kind: ServiceAccount, name: kubexpu-agent, namespace: "kubexpu"}]
---
# Source: kubexpu/templates/scheduler-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubexpu-scheduler}
subjects: [{kind: ServiceAccount, name: kubexpu-scheduler, namespace: "kubexpu"}]
---
# Source: kubexpu/templates/agent-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-agent
  namespace: kubexpu
rules:
  # Hardware profiles, and rank tables.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
# Source: kubexpu/templates/scheduler-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-scheduler
  namespace: kubexpu
rules:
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
---
# Source: kubexpu/templates/agent-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-agent
  namespace: kubexpu
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-agent}
subjects: [{kind: ServiceAccount, name: kubexpu-agent, namespace: "kubexpu"}]

---
# Source: kubexpu/templates/scheduler-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kubexpu
  name: kubexpu-scheduler
  namespace: kubexpu
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubexpu-scheduler}
subjects: [{kind: ServiceAccount, name: kubexpu-scheduler, namespace: "kubexpu"}]

---
# Source: kubexpu/templates/metrics.yaml
# Headless, as each pod is scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-agent-metrics
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9400"
    prometheus.io/path: /metrics
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
  ports: [{name: metrics, port: 9400}]
---
# Source: kubexpu/templates/metrics.yaml
# Headless, as each pod is scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-scheduler-metrics
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: scheduler
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9401"
    prometheus.io/path: /metrics
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: scheduler
  ports: [{name: metrics, port: 9401}]
---
# Source: kubexpu/templates/webhooks.yaml
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-webhook
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: scheduler
  ports: [{name: https, port: 443, targetPort: webhook}]
---
# Source: kubexpu/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubexpu-agent
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kubexpu
      app.kubernetes.io/component: agent
  # Never a surge: a node has one ledger, and one socket for each resource.
  updateStrategy:
    rollingUpdate: {maxUnavailable: "10%"}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: kubexpu
        kubexpu.io/webhook: ignore
    spec:
      serviceAccountName: kubexpu-agent
      priorityClassName: "system-node-critical"
      # Metrics are served at the node's address, and drivers name processes by the host's ids.
      hostNetwork: true
      hostPID: true
      terminationGracePeriodSeconds: 10
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
      - name: agent
        image: "localhost/kubexpu:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - agent
        - --host-root=/host
        - "--kubelet-dir=/var/lib/kubelet"
        - --profiles=kubexpu/kubexpu-profiles
        - --slices-per-card=20
        - --quarantine-after=3
        - --quarantine-hours=24
        - --probe-port=19400
        - --metrics-port=9400
        - --metrics-names=dcgm,npu,xpu,hami
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 19400, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        # Resetting GPUs keeps it silent for two minutes.
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 19400, path: /livez}
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 10
        securityContext: {privileged: true, runAsUser: 0}
        # The usual one is in /dev, which is the host's.
        terminationMessagePath: /run/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: 50m
            memory: 192Mi
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        # A privileged container's own /dev lacks the devices that appear after its start.
        - {name: dev, mountPath: /dev}
        - {name: kubelet, mountPath: "/var/lib/kubelet", mountPropagation: HostToContainer}
        - {name: plugins, mountPath: "/var/lib/kubelet/device-plugins"}
        - {name: state, mountPath: /var/lib/kubexpu}
        - {name: cdi, mountPath: /var/run/cdi}
      volumes:
      - {name: host, hostPath: {path: /, type: Directory}}
      - {name: dev, hostPath: {path: /dev, type: Directory}}
      - {name: kubelet, hostPath: {path: "/var/lib/kubelet", type: Directory}}
      # Kubelet keeps this one here, whatever its root directory.
      - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
      - {name: state, hostPath: {path: /var/lib/kubexpu, type: DirectoryOrCreate}}
      - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}

---
# Source: kubexpu/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubexpu-scheduler
  namespace: "kubexpu"
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: kubexpu
      app.kubernetes.io/component: scheduler
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: kubexpu
        kubexpu.io/webhook: ignore
    spec:
      serviceAccountName: kubexpu-scheduler
      priorityClassName: "system-cluster-critical"
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kubexpu
                  app.kubernetes.io/component: scheduler
          - weight: 50
            podAffinityTerm:
              topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: kubexpu
                  app.kubernetes.io/component: scheduler
      containers:
      - name: scheduler
        image: "localhost/kubexpu:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - scheduler
        - --lease=kubexpu/kubexpu-scheduler
        - --agent-user=system:serviceaccount:kubexpu:kubexpu-agent
        - --webhook-port=8443
        - --certificate-seconds=7776000
        - --reserve-after=30
        - --turn-after=3600
        - --keep-place=60
        - --metrics-port=9401
        - --metrics-names=dcgm,npu,xpu,hami
        - --runtime-class=ascend=ascend
        - --runtime-class=nvidia=nvidia
        ports:
        - {name: webhook, containerPort: 8443}
        - {name: metrics, containerPort: 9401}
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
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
---
# Source: kubexpu/templates/webhooks.yaml
# Every hook that a user's request meets fails open, so kubexpu being down stops no pod.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubexpu
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: webhook
webhooks:
- name: pods.kubexpu.io
  clientConfig:
    service: {namespace: "kubexpu", name: kubexpu-webhook, path: /mutate}
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}
  objectSelector:
    matchExpressions: [{key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}]
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  sideEffects: None
---
# Source: kubexpu/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kubexpu
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: webhook
webhooks:
- name: workloads.kubexpu.io
  clientConfig:
    service: {namespace: "kubexpu", name: kubexpu-webhook, path: /validate}
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
  rules:
  - apiGroups: [apps, batch]
    apiVersions: [v1, v1beta1]
    resources: [deployments, statefulsets, daemonsets, jobs, cronjobs]
    operations: [CREATE, UPDATE]
    scope: Namespaced
  namespaceSelector:
    matchExpressions:
    - {key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}
  objectSelector:
    matchExpressions: [{key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}]
  failurePolicy: Ignore
  sideEffects: None
# A tenant must not be able to opt out of this one.
- name: assignments.kubexpu.io
  clientConfig:
    service: {namespace: "kubexpu", name: kubexpu-webhook, path: /validate}
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: Namespaced}
  matchConditions:
  - name: has-assignment-or-rank
    expression: >-
      has(object.metadata.annotations) && 'kubexpu.io/assignment' in object.metadata.annotations ||
      has(object.metadata.annotations) && 'kubexpu.io/rank' in object.metadata.annotations ||
      has(oldObject.metadata.annotations) && 'kubexpu.io/rank' in oldObject.metadata.annotations
  failurePolicy: Ignore
  sideEffects: None
# Nor out of the namespace's quota. This hook sees a pod as it will be stored.
- name: quotas.kubexpu.io
  clientConfig:
    service: {namespace: "kubexpu", name: kubexpu-webhook, path: /validate}
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}
  matchConditions:
  - name: asks-for-cards
    expression: >-
      (object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : []))
      .exists(each, has(each.resources.limits) && each.resources.limits.exists(name,
      name.matches('^(nvidia[.]com|huawei[.]com|volcano[.]sh)/')))
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
# An Eviction does not name the pod's node, so no policy can judge it. Only agents meet this hook.
- name: evictions.kubexpu.io
  clientConfig:
    service: {namespace: "kubexpu", name: kubexpu-webhook, path: /evict}
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods/eviction]
    operations: [CREATE]
    scope: Namespaced
  matchConditions:
  - name: is-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:kubexpu:kubexpu-agent'
  failurePolicy: Fail
  sideEffects: None

---
# Source: kubexpu/templates/agent-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubexpu-agent-node
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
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
    expression: request.userInfo.username == 'system:serviceaccount:kubexpu:kubexpu-agent'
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
---
# Source: kubexpu/templates/agent-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubexpu-agent-fields
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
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
    expression: request.userInfo.username == 'system:serviceaccount:kubexpu:kubexpu-agent'
  variables:
  - name: isNode
    expression: request.kind.kind == 'Node'
  - name: labels
    expression: >-
      [[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})]].map(both,
      both[0].filter(key, !(key in both[1]) || both[1][key] != both[0][key]) +
      both[1].filter(key, !(key in both[0])))[0]
  - name: annotations
    expression: >-
      [[object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})]].map(both,
      both[0].filter(key, !(key in both[1]) || both[1][key] != both[0][key]) +
      both[1].filter(key, !(key in both[0])))[0]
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
---
# Source: kubexpu/templates/agent-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubexpu-agent-node
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
spec:
  policyName: kubexpu-agent-node
  validationActions: [Deny]
---
# Source: kubexpu/templates/agent-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubexpu-agent-fields
  labels:
    app.kubernetes.io/name: kubexpu
    app.kubernetes.io/component: agent
spec:
  policyName: kubexpu-agent-fields
  validationActions: [Deny]
