# scripts/chart writes this from values.schema.json.

# The one image of the agent, the scheduler and the chart's hooks.
image:
  # Where nodes pull it from, with any path: registry.example:5000/tools. The default suits an
  # archive that was imported on each node.
  registry: localhost
  # Its name in that registry.
  repository: kubexpu
  # Its tag. Empty for the chart's appVersion.
  tag: ''
  # sha256:..., which then counts in place of the tag.
  digest: ''
  # When nodes pull it.
  pullPolicy: IfNotPresent
  # The names of Secrets in the release's namespace that open the registry.
  pullSecrets: []

# The DaemonSet that serves each node's cards.
agent:
  # The most slices on one card. 1 leaves Ascend's device sharing as it is.
  slicesPerCard: 20
  # Advertise Ascend chips under Huawei Cloud CCE's resource names.
  cceNames: false
  # Further host paths to mount in every card container.
  driverFiles: []
  # Kubelet's root directory on the nodes.
  kubeletDir: /var/lib/kubelet
  # The outages that quarantine a chip; 0 for never.
  quarantineAfter: 3
  # How long an outage counts towards that.
  quarantineHours: 24
  # Evict the pods on a faulty chip.
  evictOnFault: false
  # Reset a faulty chip once it is idle.
  resetIdleChips: false
  # Patterns for the names of host processes that may use chips unassigned.
  tolerateProcesses: []
  # Run `kubexpu setup runtime` on each node with cards before its agent starts. Where that changes
  # the engine's settings it restarts the engine, but never a Docker that would stop its containers.
  setUpRuntime: false
  # The node's port for /metrics; 0 for none.
  metricsPort: 9400
  # The addresses to serve it at. Empty for the node's InternalIP.
  metricsAddresses: []
  # The port on the node's loopback where kubelet probes the agent.
  probePort: 19400
  # How many agents an upgrade replaces at a time, as a number or a percentage.
  maxUnavailable: 10%
  # Labels of the nodes that get an agent. By default every Linux node does, and one without cards
  # is left as it is.
  nodeSelector: {}
  # The agents' affinity, for a choice of nodes that labels alone cannot make.
  affinity: {}
  # The agent's tolerations.
  tolerations:
  - operator: Exists
  # The agent's PriorityClass, or empty for none.
  priorityClassName: system-node-critical
  # The agent's requests and limits. The request covers the host checks' two child processes.
  resources:
    requests:
      cpu: 50m
      memory: 192Mi
  # Further labels of the agent's pods.
  podLabels: {}
  # Annotations of the agent's pods.
  podAnnotations: {}
  # Further arguments of `kubexpu agent`.
  extraArgs: []

# The Deployment that places card pods and serves the webhooks.
scheduler:
  # One leads, and all serve the webhooks.
  replicas: 2
  # Let a drain take only one replica at a time.
  disruptionBudget: true
  # Scheduler names to serve besides kubexpu. Add volcano only where Volcano's own scheduler does
  # not run.
  alsoServe: []
  # The network's tiers as NAME=LABEL, lowest first. Empty for nvlink, rack and switch.
  tiers: []
  # How long a job waits before room is reserved for it.
  reserveAfterSeconds: 30
  # How long until a job above its queue's share gets a turn.
  turnAfterSeconds: 3600
  # How long a gang keeps a lost member's place.
  keepPlaceSeconds: 60
  # The port for /metrics; 0 for none.
  metricsPort: 9401
  # The port that the API server calls.
  webhookPort: 8443
  # Use the node's network, for a cluster whose API server cannot reach pods. Each replica then
  # needs a node of its own.
  hostNetwork: false
  # The life of a webhook certificate. Its successor is made after two thirds of that.
  certificateSeconds: 7776000
  # Labels of the nodes where the scheduler may run.
  nodeSelector: {}
  # The replicas' affinity. Empty, they prefer different nodes and zones.
  affinity: {}
  # The scheduler's tolerations.
  tolerations:
  - effect: NoSchedule
    key: node-role.kubernetes.io/control-plane
    operator: Exists
  - effect: NoSchedule
    key: node-role.kubernetes.io/master
    operator: Exists
  - key: CriticalAddonsOnly
    operator: Exists
  # The scheduler's PriorityClass, or empty for none.
  priorityClassName: system-cluster-critical
  # The scheduler's requests and limits. Memory grows with the cluster; allow 1 GiB for 5,000 nodes.
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  # Further labels of the scheduler's pods.
  podLabels: {}
  # Annotations of the scheduler's pods.
  podAnnotations: {}
  # Further arguments of `kubexpu scheduler`.
  extraArgs: []

# The namespaces whose card pods the webhooks check and send to the scheduler. The label
# kubexpu.io/webhook=ignore always opts out.
routing:
  # Only these, by name. Empty for all. It needs Kubernetes 1.21.
  namespaces: []
  # Only those that have all these labels.
  namespaceLabels: {}

# Hardware profiles of your own, under the keys ascend and nvidia, each the text of a TOML file.
# Empty, the chart leaves the ConfigMap kubexpu-profiles to you.
profiles: {}

# RuntimeClasses and their handlers. The scheduler creates those that are missing, and never changes
# or removes one. An empty handler leaves one out.
runtimeClasses:
  ascend: ascend
  nvidia: nvidia

# Let the scheduler create the definitions of PodGroup and Queue where they are missing. They stay
# after an uninstall.
installDefinitions: true

# Have the API server hold each agent to its own node and that node's pods. It takes effect from
# Kubernetes 1.30.
confineAgents: true

# How metrics reach Prometheus and Grafana.
metrics:
  # Other exporters' metric names to serve as well.
  names:
  - dcgm
  - npu
  - xpu
  - hami
  # operator makes ServiceMonitors and a PrometheusRule; annotations puts prometheus.io/scrape on
  # the Services; auto is operator where its definitions exist, and otherwise annotations.
  discovery: auto
  # Labels for the monitors and the rule. Those that the cluster's Prometheus objects select by are
  # added unasked.
  labels: {}
  # Service accounts, as NAMESPACE/NAME, that may list the release's pods and Services in order to
  # scrape them. Those of the cluster's Prometheus objects are added unasked.
  readers: []
  # Make the ConfigMap that Grafana's sidecar loads the dashboard from.
  dashboard: true

# The Jobs that run before an install and after an uninstall.
hooks:
  # Check that Pod Security admits the agent. If not, label a namespace that is kubexpu's alone, or
  # else stop with the command to run.
  prepare: true
  # Remove the agents' labels and annotations from the nodes, and what the scheduler has kept in the
  # release's namespace.
  clean: true

# Render the Namespace too. This is for `helm template`; `helm install` has --create-namespace.
createNamespace: false

# What a parent chart shares with its subcharts. This one reads none of it.
global: {}
