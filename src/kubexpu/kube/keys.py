"""The project's own names in the Kubernetes API."""

SCHEDULER_NAME = "kubexpu"
DEFAULT_SCHEDULER = "default-scheduler"
VOLCANO_SCHEDULER = "volcano"

ASSIGNMENT = "kubexpu.io/assignment"
NODE_REPORT = "kubexpu.io/inventory"
OWNED_LABELS = "kubexpu.io/labels"
TERMS = "kubexpu.io/terms"
WEBHOOK_LABEL = "kubexpu.io/webhook"

QUEUE = "kubexpu.io/queue"
GANG = "kubexpu.io/gang"
GANG_NAME = "kubexpu.io/gang-name"
RANK = "kubexpu.io/rank"
GANG_PLACED = "kubexpu.io/GangPlaced"
"""A condition on each member of a gang that has been bound in full."""
