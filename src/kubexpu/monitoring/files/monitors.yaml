apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kubexpu-agent
  namespace: kubexpu
  labels: {app.kubernetes.io/name: kubexpu}
spec:
  namespaceSelector: {matchNames: [kubexpu]}
  selector:
    matchLabels: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: agent}
  endpoints:
  - port: metrics
    # In the vendors' metrics, `pod`, `namespace` and `container` are the tenant's. So they win
    # over the target's, and an idle chip does not get the agent's.
    honorLabels: true
    relabelings:
    - {action: labeldrop, regex: pod|namespace|container}
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
    - {action: replace, replacement: kubexpu-agent, targetLabel: job}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kubexpu-scheduler
  namespace: kubexpu
  labels: {app.kubernetes.io/name: kubexpu}
spec:
  namespaceSelector: {matchNames: [kubexpu]}
  selector:
    matchLabels: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: scheduler}
  endpoints:
  - port: metrics
    honorLabels: true
    relabelings:
    - {action: replace, replacement: kubexpu-scheduler, targetLabel: job}
