# Two pods of eight Ascend chips each, which wait for their rank table and print it.
apiVersion: batch/v1
kind: Job
metadata:
  name: rank-table
  annotations:
    kubexpu.io/gang: all
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: localhost/kubexpu-workload:latest
        imagePullPolicy: IfNotPresent
        env:
        - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
        command: [sh, -c]
        args:
        - until grep completed "$RANK_TABLE_FILE"; do sleep 1; done
        resources:
          limits:
            huawei.com/Ascend910: 8
