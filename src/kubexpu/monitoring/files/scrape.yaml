scrape_configs:
# Agents are found by their Nodes, so one that is gone stays a target, and reads as down.
- job_name: kubexpu-agent
  # In the vendors' metrics, `pod`, `namespace` and `container` are the tenant's.
  honor_labels: true
  kubernetes_sd_configs: [{role: node}]
  relabel_configs:
  - action: keep
    source_labels: [__meta_kubernetes_node_annotationpresent_kubexpu_io_inventory]
    regex: "true"
  - source_labels: [__address__]
    regex: (.+):\d+
    replacement: $1:9400
    target_label: __address__
  - source_labels: [__meta_kubernetes_node_name]
    target_label: node
- job_name: kubexpu-scheduler
  honor_labels: true
  kubernetes_sd_configs: [{role: endpoints, namespaces: {names: [kubexpu]}}]
  relabel_configs:
  - action: keep
    source_labels: [__meta_kubernetes_service_name, __meta_kubernetes_endpoint_port_name]
    regex: kubexpu-scheduler-metrics;metrics
