# The kinds that declare gangs and queues, for a cluster that has neither Volcano nor the
# coscheduling plugin. Fields that are not listed are kept, so newer clients lose nothing.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: podgroups.scheduling.volcano.sh
    labels: &ours {app.kubernetes.io/managed-by: kubexpu}
  spec:
    group: scheduling.volcano.sh
    scope: Namespaced
    names: {kind: PodGroup, plural: podgroups, singular: podgroup, shortNames: [pg]}
    versions:
    # Volcano's clients write the status on the object itself, so it must not be a subresource.
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
      - &phase {name: Phase, type: string, jsonPath: .status.phase}
      - &members {name: MinMember, type: integer, jsonPath: .spec.minMember}
      - &running {name: Running, type: integer, jsonPath: .status.running}
      - {name: Queue, type: string, jsonPath: .spec.queue}
      - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Pods that are placed together or not at all.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                minMember: &count {type: integer, format: int32, minimum: 0}
                minTaskMember: {type: object, additionalProperties: *count}
                minResources: &amounts
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$'
                queue: {type: string, default: default}
                priorityClassName: {type: string}
                networkTopology:
                  type: object
                  properties:
                    mode: {type: string, enum: [hard, soft], default: hard}
                    highestTierAllowed: *count
                    highestTierName: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string}
                running: *count
                succeeded: *count
                failed: *count
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      transitionID: {type: string}
                      lastTransitionTime: {type: string, format: date-time}

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: queues.scheduling.volcano.sh
    labels: *ours
  spec:
    group: scheduling.volcano.sh
    scope: Cluster
    names: {kind: Queue, plural: queues, singular: queue, shortNames: [q]}
    versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
      - {name: State, type: string, jsonPath: .status.state}
      - {name: Weight, type: integer, jsonPath: .spec.weight}
      - {name: Parent, type: string, jsonPath: .spec.parent}
      - *age
      schema:
        openAPIV3Schema:
          description: A share of the cluster.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                weight: {type: integer, format: int32, minimum: 1, default: 1}
                capability: *amounts
                deserved: *amounts
                guarantee: {type: object, properties: {resource: *amounts}}
                priority: {type: integer, format: int32}
                reclaimable: {type: boolean}
                dequeueStrategy: {type: string, enum: [fifo, traverse]}
                parent: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                state: {type: string}
                allocated: *amounts
                pending: *count
                inqueue: *count
                running: *count
                unknown: *count
                completed: *count

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: podgroups.scheduling.x-k8s.io
    labels: *ours
  spec:
    group: scheduling.x-k8s.io
    scope: Namespaced
    names: {kind: PodGroup, plural: podgroups, singular: podgroup, shortNames: [pgs]}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [*phase, *members, *running, *age]
      schema:
        openAPIV3Schema:
          description: Pods that are placed together or not at all.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                minMember: {type: integer, format: int32, minimum: 1}
                minResources: *amounts
                scheduleTimeoutSeconds: {type: integer, format: int32}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string}
                running: *count
                succeeded: *count
                failed: *count
                occupiedBy: {type: string}
                scheduleStartTime: {type: string, format: date-time}
