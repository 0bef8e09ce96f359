# For `promtool test rules`. Each case has series that must stay quiet, beside those that fire.
rule_files: [../../src/kubexpu/monitoring/files/alerts.yaml]
evaluation_interval: 1m
tests:
- name: metrics that stop arriving
  interval: 1m
  input_series:
  - {series: 'kubexpu_agent_info{node="a"}', values: 1x20 stale}
  alert_rule_test:
  - {eval_time: 30m, alertname: KubexpuMetricsMissing}
  - eval_time: 32m
    alertname: KubexpuMetricsMissing
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No agent's metrics arrive, so no alert about a chip can fire.
        description: "`kubexpu doctor metrics` names the broken hop."

- name: an agent that is down, under our job's name or another
  interval: 1m
  input_series:
  - {series: 'up{job="kubexpu-agent", instance="a", node="a"}', values: 0x20}
  - {series: 'up{job="kubexpu-agent", instance="b", node="b"}', values: 1x17 0x2}
  - {series: 'up{job="annotated", instance="10.0.0.3:9400"}', values: 1x5 0x15}
  - {series: 'kubexpu_agent_info{job="annotated", instance="10.0.0.3:9400"}', values: 1x5 stale}
  - {series: 'up{job="annotated", instance="10.0.0.9:80"}', values: 0x20}
  alert_rule_test:
  - eval_time: 20m
    alertname: KubexpuAgentDown
    exp_alerts:
    - exp_labels: {severity: warning, job: kubexpu-agent, instance: a, node: a}
      exp_annotations:
        summary: The agent at a does not answer.
        description: While it is down, no new container on its node gets a card.
    - exp_labels: {severity: warning, job: annotated, instance: "10.0.0.3:9400"}
      exp_annotations:
        summary: The agent at 10.0.0.3:9400 does not answer.
        description: While it is down, no new container on its node gets a card.

- name: a change of leader, and then none
  interval: 1m
  input_series:
  - {series: 'kubexpu_scheduler_leader{instance="a"}', values: 1x5 0x30}
  - {series: 'kubexpu_scheduler_leader{instance="b"}', values: 0x6 1x13 0x15}
  alert_rule_test:
  - {eval_time: 15m, alertname: KubexpuNoScheduler}
  - eval_time: 30m
    alertname: KubexpuNoScheduler
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica of the scheduler leads, or none is scraped.
        description: Without a leader, new pods that ask for cards wait.

- name: a chip that fails and heals
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_healthy{node="a", chip="c0"}', values: 1x2 0x5 1x5}
  - {series: 'kubexpu_chip_healthy{node="a", chip="c1"}', values: 1x15}
  alert_rule_test:
  - eval_time: 6m
    alertname: KubexpuChipOutOfService
    exp_alerts:
    - exp_labels: {severity: warning, node: a, chip: c0}
      exp_annotations:
        summary: c0 on a is out of service.
        description: "`kubectl describe node a` says why."
  - {eval_time: 10m, alertname: KubexpuChipOutOfService}

- name: three outages in an hour, one of them after the agent's restart, but not two
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_outages_total{node="a", chip="c0"}', values: 0x10 1x10 2x10 0x10 1x20}
  - {series: 'kubexpu_chip_outages_total{node="a", chip="c1"}', values: 0x10 1x10 2x45}
  alert_rule_test:
  - eval_time: 60m
    alertname: KubexpuChipKeepsFailing
    exp_alerts:
    - exp_labels: {severity: warning, node: a, chip: c0}
      exp_annotations:
        summary: c0 on a has failed three times in an hour.
        description: kubexpu_chip_faults_total has the codes.

- name: a node that comes back with fewer chips
  interval: 1m
  input_series:
  - {series: 'kubexpu_agent_chips{node="a", version="1"}', values: 8x5 stale}
  - {series: 'kubexpu_agent_chips{node="a", version="2"}', values: _x8 6x15}
  - {series: 'kubexpu_agent_chips{node="b"}', values: 4x5 8x15}
  alert_rule_test:
  - eval_time: 20m
    alertname: KubexpuChipsMissing
    exp_alerts:
    - exp_labels: {severity: warning, node: a}
      exp_annotations:
        summary: a lacks 2 of the chips that it had in the last day.
        description: Run `kubexpu doctor` on the node.

- name: a hung driver is one alert for its node
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_reading_fresh{node="a", chip="c0"}', values: 0x10}
  - {series: 'kubexpu_chip_reading_fresh{node="a", chip="c1"}', values: 0x10}
  - {series: 'kubexpu_chip_reading_fresh{node="b", chip="c0"}', values: 1x8 0x2}
  alert_rule_test:
  - eval_time: 10m
    alertname: KubexpuDriverSilent
    exp_alerts:
    - exp_labels: {severity: warning, node: a}
      exp_annotations:
        summary: The driver on a gives no reading for 2 of its chips.
        description: Their use, temperature and errors are unknown. Run `kubexpu doctor` on the node.

- name: new memory errors, but not old ones
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_ecc_uncorrected_errors_total{node="a", chip="c0"}', values: 0x5 1x30}
  - {series: 'kubexpu_chip_ecc_uncorrected_errors_total{node="a", chip="c1"}', values: 7x35}
  alert_rule_test:
  - eval_time: 10m
    alertname: KubexpuUncorrectedMemoryErrors
    exp_alerts:
    - exp_labels: {severity: critical, node: a, chip: c0}
      exp_annotations:
        summary: c0 on a had memory errors beyond ECC.
        description: What its tenants computed may be wrong.
  - {eval_time: 30m, alertname: KubexpuUncorrectedMemoryErrors}

- name: heat that lasts
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_temperature_celsius{node="a", chip="c0"}', values: 93x15}
  - {series: 'kubexpu_chip_temperature_celsius{node="a", chip="c1"}', values: 80x10 95x5}
  alert_rule_test:
  - eval_time: 15m
    alertname: KubexpuChipHot
    exp_alerts:
    - exp_labels: {severity: warning, node: a, chip: c0}
      exp_annotations: {summary: c0 on a is at 93 °C., description: Check the server's cooling.}

- name: links that go down, but not a port that was never cabled
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_links_up{node="a", chip="c0"}', values: 12x5 10x10}
  - {series: 'kubexpu_chip_network_up{node="b", chip="c0"}', values: 1x5 0x10}
  - {series: 'kubexpu_chip_network_up{node="b", chip="c1"}', values: 0x15}
  alert_rule_test:
  - eval_time: 15m
    alertname: KubexpuLinkLost
    exp_alerts:
    - exp_labels: {severity: warning, node: a, chip: c0}
      exp_annotations:
        summary: c0 on a has lost an NVLink or its network port.
        description: Jobs that span chips slow down or fail.
    - exp_labels: {severity: warning, node: b, chip: c0}
      exp_annotations:
        summary: c0 on b has lost an NVLink or its network port.
        description: Jobs that span chips slow down or fail.

- name: processes whose owner is unknown
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_attribution_working{node="a", chip="c0"}', values: 0x20}
  - {series: 'kubexpu_chip_attribution_working{node="a", chip="c1"}', values: 1x20}
  - {series: 'kubexpu_chip_attribution_working{node="b", chip="c0"}', values: 1x20}
  alert_rule_test:
  - eval_time: 20m
    alertname: KubexpuTenantsUnknown
    exp_alerts:
    - exp_labels: {severity: warning, node: a}
      exp_annotations:
        summary: The agent on a cannot tell whose its chips' processes are.
        description: Figures of its containers are missing. The agent needs hostPID.

- name: memory of a stranger, but not a display server's
  interval: 1m
  input_series:
  - {series: 'kubexpu_chip_unattributed_memory_bytes{node="a", chip="c0"}', values: 4294967296x20}
  - {series: 'kubexpu_chip_unattributed_memory_bytes{node="a", chip="c1"}', values: 50000000x20}
  alert_rule_test:
  - eval_time: 20m
    alertname: KubexpuMemoryWithoutOwner
    exp_alerts:
    - exp_labels: {severity: warning, node: a, chip: c0}
      exp_annotations:
        summary: 4GiB of c0 on a belong to no tenant.
        description: A process on the host or in a privileged pod takes memory that pods can book.

- name: refusals, also those before the first scrape
  interval: 1m
  input_series:
  - series: kubexpu_container_allocations_refused_total{workload_namespace="n", workload_pod="late", workload_container="c"}
    values: 0x25 1x30
  - series: kubexpu_container_allocations_refused_total{workload_namespace="n", workload_pod="early", workload_container="c"}
    values: _x25 1x30
  - series: kubexpu_container_allocations_refused_total{workload_namespace="n", workload_pod="old", workload_container="c"}
    values: 3x55
  alert_rule_test:
  - eval_time: 30m
    alertname: KubexpuSliceOutOfMemory
    exp_alerts:
    - exp_labels: {severity: info, workload_namespace: "n", workload_pod: late, workload_container: c}
      exp_annotations:
        summary: n/late was refused card memory.
        description: Container c needs a larger slice.
    - exp_labels: {severity: info, workload_namespace: "n", workload_pod: early, workload_container: c}
      exp_annotations:
        summary: n/early was refused card memory.
        description: Container c needs a larger slice.
  - {eval_time: 50m, alertname: KubexpuSliceOutOfMemory}

- name: a pod that idles, but not one that uses one of its two chips
  interval: 1m
  input_series:
  - series: kubexpu_container_compute_seconds_total{workload_namespace="n", workload_pod="idle", chip="c0"}
    values: 5x260
  - series: kubexpu_container_compute_seconds_total{workload_namespace="n", workload_pod="half", chip="c1"}
    values: 0x260
  - series: kubexpu_container_compute_seconds_total{workload_namespace="n", workload_pod="half", chip="c2"}
    values: 0+30x260
  alert_rule_test:
  - {eval_time: 3h, alertname: KubexpuBookedButIdle}
  - eval_time: 4h10m
    alertname: KubexpuBookedButIdle
    exp_alerts:
    - exp_labels: {severity: info, workload_namespace: "n", workload_pod: idle}
      exp_annotations:
        summary: n/idle has idled for four hours.
        description: It holds cards, and uses under 1% of their time.

- name: long waits, and a gang that stays partial
  interval: 1m
  input_series:
  - {series: 'kubexpu_scheduler_longest_wait_seconds{queue="lab"}', values: 3000+60x20}
  - {series: 'kubexpu_scheduler_longest_wait_seconds{queue="default"}', values: 0+60x20}
  - {series: 'kubexpu_scheduler_gangs{state="partial"}', values: 0 1x20}
  - {series: 'kubexpu_scheduler_gangs{state="waiting"}', values: 4x20}
  alert_rule_test:
  - eval_time: 20m
    alertname: KubexpuPodsWaitLong
    exp_alerts:
    - exp_labels: {severity: info, queue: lab}
      exp_annotations:
        summary: A pod in queue lab has waited for over an hour.
        description: "`kubexpu explain queue/lab` says why."
  - {eval_time: 15m, alertname: KubexpuGangPartial}
  - eval_time: 20m
    alertname: KubexpuGangPartial
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: A gang holds cards with fewer members than it needs.
        description: "`kubexpu top` lists the members that wait."
