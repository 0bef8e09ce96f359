# What `kubexpu demo --dashboard` adds: three teams, in two queues.

apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: research}}
- {apiVersion: v1, kind: Namespace, metadata: {name: speech}}
- {apiVersion: v1, kind: Namespace, metadata: {name: vision}}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: serving}
  spec: {weight: 2}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: training}
  spec: {weight: 1, capability: {huawei.com/Ascend910: 20}}
---
# Slices of GPUs that use their shares.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: detector
  namespace: vision
spec:
  replicas: 4
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: detector}}
  template:
    metadata: {labels: {app: detector}, annotations: {kubexpu.io/queue: serving}}
    spec:
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "cardprobe nvidia alloc 19000 busy 864000 20000"]
        resources:
          limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 24576, nvidia.com/gpucores: 40}
---
# Slices of Ascend chips, whose work comes in bursts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: transcribe
  namespace: speech
spec:
  replicas: 4
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: transcribe}}
  template:
    metadata: {labels: {app: transcribe}, annotations: {kubexpu.io/queue: serving}}
    spec:
      nodeSelector: {accelerator-type: module-910b-8}
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "while sleep $((RANDOM % 6)); do cardprobe ascend alloc 20000 busy $((8 + RANDOM % 15)) 20000; done"]
        resources:
          limits: {huawei.com/vnpu-number: 1, huawei.com/vnpu-cores: 45, huawei.com/vnpu-memory.1Gi: 24}
---
# A whole GPU that is booked and hardly used.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: notebook
  namespace: research
spec:
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: notebook}}
  template:
    metadata: {labels: {app: notebook}, annotations: {kubexpu.io/queue: training}}
    spec:
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "cardprobe nvidia alloc 5000 hold"]
        resources:
          limits: {nvidia.com/gpu: 1}
---
# A gang that runs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pretrain
  namespace: research
  annotations: {kubexpu.io/gang: all}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: pretrain}}
  template:
    metadata: {labels: {app: pretrain}, annotations: {kubexpu.io/queue: training}}
    spec:
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "for n in 0 1 2 3; do cardprobe ascend --device $n alloc 52000 busy 864000 100000 & done; wait"]
        resources:
          limits: {huawei.com/Ascend910: 4}
---
# A gang that waits for GPUs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: finetune
  namespace: vision
  annotations: {kubexpu.io/gang: all}
spec:
  replicas: 7
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: finetune}}
  template:
    metadata: {labels: {app: finetune}, annotations: {kubexpu.io/queue: training}}
    spec:
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "cardprobe nvidia hold"]
        resources:
          limits: {nvidia.com/gpu: 1}
---
# A pod that asks for more than any card has.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: large-model
  namespace: speech
spec:
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: large-model}}
  template:
    metadata: {labels: {app: large-model}, annotations: {kubexpu.io/queue: serving}}
    spec:
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        command: [bash, -c, "cardprobe nvidia hold"]
        resources:
          limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 98304}
