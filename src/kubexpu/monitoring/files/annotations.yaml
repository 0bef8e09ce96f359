# For the Services, by component. The Prometheus Operator ignores these.
agent: {prometheus.io/scrape: "true", prometheus.io/port: "9400", prometheus.io/path: /metrics}
scheduler: {prometheus.io/scrape: "true", prometheus.io/port: "9401", prometheus.io/path: /metrics}
