"""The project's own names in the Kubernetes API."""

SCHEDULER_NAME = "kubexpu"
DEFAULT_SCHEDULER = "default-scheduler"

ASSIGNMENT = "kubexpu.io/assignment"
NODE_REPORT = "kubexpu.io/inventory"
OWNED_LABELS = "kubexpu.io/labels"
WEBHOOK_LABEL = "kubexpu.io/webhook"
