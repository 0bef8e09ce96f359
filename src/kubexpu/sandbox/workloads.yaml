# What `kubexpu demo` runs. Each pod asks in the words of another stack, unchanged.

# NVIDIA's device plugin: one whole card, chosen by a node label.
apiVersion: v1
kind: Pod
metadata: {name: gpu-pod}
spec:
  restartPolicy: Never
  nodeSelector: {accelerator: nvidia-tesla-a100}
  containers:
  - name: main
    image: localhost/kubexpu-workload:latest
    command: [sh, -c, vectoradd && exec cardprobe nvidia info hold]
    resources:
      limits: {nvidia.com/gpu: 1}
---
# HAMi: a slice of a GPU, in MiB and percent.
apiVersion: v1
kind: Pod
metadata: {name: gpu-slice}
spec:
  containers:
  - name: main
    image: localhost/kubexpu-workload:latest
    command: [cardprobe, nvidia, fill, "64", info, hold]
    resources:
      limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 4096, nvidia.com/gpucores: 30}
---
# Huawei Cloud CCE: one 310 chip.
apiVersion: apps/v1
kind: Deployment
metadata: {name: npu-test}
spec:
  selector: {matchLabels: {app: npu-test}}
  template:
    metadata: {labels: {app: npu-test}}
    spec:
      nodeSelector: {accelerator/huawei-npu: ascend-310}
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [cardprobe, ascend, info, hold]
        resources:
          limits: {huawei.com/ascend-310: 1, cpu: 250m, memory: 512Mi}
---
# MindCluster under Volcano: both chips of one 910C card.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npu-910c
  annotations: {huawei.com/schedule_policy: chip2-node16}
spec:
  selector: {matchLabels: {app: npu-910c}}
  template:
    metadata: {labels: {app: npu-910c}}
    spec:
      schedulerName: volcano
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [cardprobe, ascend, info, hold]
        resources:
          limits: {huawei.com/Ascend910: 2, cpu: 8, memory: 16Gi}
---
# vNPU: half of a chip's cores with 8 GiB.
apiVersion: v1
kind: Pod
metadata: {name: vnpu-half}
spec:
  schedulerName: volcano
  nodeSelector: {accelerator-type: module-910b-8}
  containers:
  - name: main
    image: localhost/kubexpu-workload:latest
    command: [cardprobe, ascend, fill, "64", info, hold]
    resources:
      limits: {huawei.com/vnpu-number: 1, huawei.com/vnpu-cores: 50, huawei.com/vnpu-memory.1Gi: 8}
---
# vNPU: 8 GiB, with no cap on cores.
apiVersion: v1
kind: Pod
metadata: {name: vnpu-memory}
spec:
  schedulerName: volcano
  nodeSelector: {accelerator-type: module-910b-8}
  containers:
  - name: main
    image: localhost/kubexpu-workload:latest
    command: [cardprobe, ascend, fill, "64", info, hold]
    resources:
      limits: {huawei.com/vnpu-number: 1, huawei.com/vnpu-cores: 0, huawei.com/vnpu-memory.1Gi: 8}
---
# vNPU: two whole cards.
apiVersion: v1
kind: Pod
metadata: {name: vnpu-whole}
spec:
  schedulerName: volcano
  nodeSelector: {accelerator-type: module-910b-8}
  containers:
  - name: main
    image: localhost/kubexpu-workload:latest
    command: [cardprobe, ascend, info, hold]
    resources:
      limits: {huawei.com/vnpu-number: 2}
