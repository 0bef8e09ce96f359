version: v1
mig-configs:
  last-split:
    - {devices: all, mig-enabled: false}
    - {devices: [7], mig-enabled: true, mig-devices: {3g.40gb: 1, 1g.10gb: 2}}
