"""The nodes of the sandbox that the cluster tests share."""

NODES = (
    ("a100", "containerd"),
    ("910b", "containerd"),
    ("310", "containerd"),
    ("910c", "containerd-nocdi"),
    ("2080ti", "containerd-nocdi"),
)
A100, ASCEND_910B, ASCEND_310, ASCEND_910C, RTX_2080 = (f"node-{n}" for n in range(len(NODES)))
