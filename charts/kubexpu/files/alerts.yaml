groups:
- name: kubexpu-services
  rules:
  - alert: KubexpuMetricsMissing
    expr: absent(kubexpu_agent_info)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No agent's metrics arrive, so no alert about a chip can fire.
      description: "`kubexpu doctor metrics` names the broken hop."
  - alert: KubexpuAgentDown
    # A scrape by annotations has a job name that is not ours.
    expr: >-
      up{job="kubexpu-agent"} == 0
      or (up == 0 and on (job, instance) count_over_time(kubexpu_agent_info[1d]))
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The agent at {{ or $labels.node $labels.instance }} does not answer.
      description: While it is down, no new container on its node gets a card.
  - alert: KubexpuNoScheduler
    expr: absent(kubexpu_scheduler_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the scheduler leads, or none is scraped.
      description: Without a leader, new pods that ask for cards wait.

- name: kubexpu-chips
  rules:
  - alert: KubexpuChipOutOfService
    expr: max by (node, chip) (kubexpu_chip_healthy) == 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.chip }} on {{ $labels.node }} is out of service."
      description: "`kubectl describe node {{ $labels.node }}` says why."
  - alert: KubexpuChipKeepsFailing
    expr: max by (node, chip) (increase(kubexpu_chip_outages_total[1h])) > 2.5
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.chip }} on {{ $labels.node }} has failed three times in an hour."
      description: kubexpu_chip_faults_total has the codes.
  - alert: KubexpuChipsMissing
    expr: >-
      max by (node) (max_over_time(kubexpu_agent_chips[1d]))
      - max by (node) (kubexpu_agent_chips) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.node }} lacks {{ $value }} of the chips that it had in the last day."
      description: Run `kubexpu doctor` on the node.
  - alert: KubexpuDriverSilent
    expr: count by (node) (max by (node, chip) (kubexpu_chip_reading_fresh) == 0)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The driver on {{ $labels.node }} gives no reading for {{ $value }} of its chips.
      description: Their use, temperature and errors are unknown. Run `kubexpu doctor` on the node.
  - alert: KubexpuUncorrectedMemoryErrors
    expr: max by (node, chip) (increase(kubexpu_chip_ecc_uncorrected_errors_total[15m])) > 0
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.chip }} on {{ $labels.node }} had memory errors beyond ECC."
      description: What its tenants computed may be wrong.
  - alert: KubexpuChipHot
    expr: max by (node, chip) (kubexpu_chip_temperature_celsius) > 90
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.chip }} on {{ $labels.node }} is at {{ $value }} °C."
      description: Check the server's cooling.
  - alert: KubexpuLinkLost
    # Compared with the last day, as a port that was never cabled is down too.
    expr: >-
      max by (node, chip) (kubexpu_chip_links_up < max_over_time(kubexpu_chip_links_up[1d]))
      or max by (node, chip) (kubexpu_chip_network_up < max_over_time(kubexpu_chip_network_up[1d]))
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.chip }} on {{ $labels.node }} has lost an NVLink or its network port."
      description: Jobs that span chips slow down or fail.
  - alert: KubexpuTenantsUnknown
    expr: min by (node) (kubexpu_chip_attribution_working) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The agent on {{ $labels.node }} cannot tell whose its chips' processes are.
      description: Figures of its containers are missing. The agent needs hostPID.
  - alert: KubexpuMemoryWithoutOwner
    expr: max by (node, chip) (kubexpu_chip_unattributed_memory_bytes) > 1024^3
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: >-
        {{ $value | humanize1024 }}B of {{ $labels.chip }} on {{ $labels.node }} belong to no tenant.
      description: A process on the host or in a privileged pod takes memory that pods can book.

- name: kubexpu-tenants
  rules:
  - alert: KubexpuSliceOutOfMemory
    # A container may be refused before its first scrape, and then its counter never rises.
    expr: >-
      count by (workload_namespace, workload_pod, workload_container) (
        increase(kubexpu_container_allocations_refused_total[10m]) > 0
        or (kubexpu_container_allocations_refused_total > 0
          unless count_over_time(kubexpu_container_allocations_refused_total[1h] offset 10m))
      )
    labels: {severity: info}
    annotations:
      summary: "{{ $labels.workload_namespace }}/{{ $labels.workload_pod }} was refused card memory."
      description: Container {{ $labels.workload_container }} needs a larger slice.
  - alert: KubexpuBookedButIdle
    expr: >-
      max by (workload_namespace, workload_pod) (rate(kubexpu_container_compute_seconds_total[10m]))
      < 0.01
    for: 4h
    labels: {severity: info}
    annotations:
      summary: "{{ $labels.workload_namespace }}/{{ $labels.workload_pod }} has idled for four hours."
      description: It holds cards, and uses under 1% of their time.
  - alert: KubexpuPodsWaitLong
    expr: max by (queue) (kubexpu_scheduler_longest_wait_seconds) > 3600
    labels: {severity: info}
    annotations:
      summary: A pod in queue {{ $labels.queue }} has waited for over an hour.
      description: "`kubexpu explain queue/{{ $labels.queue }}` says why."
  - alert: KubexpuGangPartial
    expr: max(kubexpu_scheduler_gangs{state="partial"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A gang holds cards with fewer members than it needs.
      description: "`kubexpu top` lists the members that wait."
