# Two pods on two nodes find each other from kubexpu's variables, and add up their numbers.
# It runs on the CPU. For cards, add them to the container's limits and change the backend.
apiVersion: batch/v1
kind: Job
metadata:
  name: all-reduce
  annotations:
    kubexpu.io/gang: all
    kubexpu.io/framework: pytorch
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      labels: {app: all-reduce}
    spec:
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: all-reduce}
      containers:
      - name: main
        image: pytorch/pytorch
        command: [python3, -c]
        args:
        - |
          import torch
          import torch.distributed as dist

          dist.init_process_group("gloo")
          total = torch.tensor([dist.get_rank() + 1])
          dist.all_reduce(total)
          print(f"rank {dist.get_rank()} of {dist.get_world_size()}: the sum is {total.item()}")
          dist.destroy_process_group()
