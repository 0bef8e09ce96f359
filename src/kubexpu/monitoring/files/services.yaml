# They are headless, as each pod is scraped by itself. No label names a version, so the monitors
# still select them after an upgrade.
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-agent-metrics
  namespace: kubexpu
  labels: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: agent}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: agent}
  ports: [{name: metrics, port: 9400}]
---
apiVersion: v1
kind: Service
metadata:
  name: kubexpu-scheduler-metrics
  namespace: kubexpu
  labels: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: scheduler}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: kubexpu, app.kubernetes.io/component: scheduler}
  ports: [{name: metrics, port: 9401}]
