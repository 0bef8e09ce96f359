apiVersion: v2
name: kubexpu
description: NVIDIA GPUs and Huawei Ascend NPUs under Kubernetes, in one install
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.20.0-0"
keywords: [gpu, npu, nvidia, ascend, device-plugin, scheduler]
