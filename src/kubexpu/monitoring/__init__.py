"""What Prometheus and Grafana need to know of kubexpu. `files/` holds it, as plain files."""
