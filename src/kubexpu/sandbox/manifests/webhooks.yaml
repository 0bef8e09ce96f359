# Every hook fails open within two seconds, so kubexpu being down stops no pod.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kubexpu}
webhooks:
- name: pods.kubexpu.io
  clientConfig: {url: "$url/mutate", caBundle: "$ca"}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  namespaceSelector: &not-opted-out
    matchExpressions: [{key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}]
  objectSelector: *not-opted-out
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kubexpu}
webhooks:
- name: workloads.kubexpu.io
  clientConfig: {url: "$url/validate", caBundle: "$ca"}
  rules:
  - apiGroups: [apps, batch]
    apiVersions: [v1, v1beta1]
    resources: [deployments, statefulsets, daemonsets, jobs, cronjobs]
    operations: [CREATE, UPDATE]
  namespaceSelector: &not-opted-out
    matchExpressions: [{key: kubexpu.io/webhook, operator: NotIn, values: [ignore]}]
  objectSelector: *not-opted-out
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  admissionReviewVersions: [v1]
# A tenant must not be able to opt out of this one.
- name: assignments.kubexpu.io
  clientConfig: {url: "$url/validate", caBundle: "$ca"}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
  - name: has-assignment-or-rank
    expression: >-
      has(object.metadata.annotations) && 'kubexpu.io/assignment' in object.metadata.annotations ||
      has(object.metadata.annotations) && 'kubexpu.io/rank' in object.metadata.annotations ||
      has(oldObject.metadata.annotations) && 'kubexpu.io/rank' in oldObject.metadata.annotations
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  admissionReviewVersions: [v1]
# Nor out of the namespace's quota. This hook sees a pod as it will be stored.
- name: quotas.kubexpu.io
  clientConfig: {url: "$url/validate", caBundle: "$ca"}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  namespaceSelector: *not-opted-out
  matchConditions:
  - name: asks-for-cards
    expression: >-
      (object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : []))
      .exists(each, has(each.resources.limits) && each.resources.limits.exists(name,
      name.matches('^(nvidia[.]com|huawei[.]com|volcano[.]sh)/')))
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
