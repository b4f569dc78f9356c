# Keeps twins of whole repositories, every hour, on four pods at once.
# Put in your own image and repositories, then:
#
#   kubectl create secret generic rtk-mirror-logins --from-file=config.json
#   kubectl apply -f mirror.yaml
#
# config.json is a Docker config file with a login for each registry.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rtk-mirror
data:
  mirror.yaml: |
    version: 1
    repositories:
      - source: docker.io/library/python
        destination: registry.example.com/agents/python
        include: "*-slim"
        semver: ">=3.10"
      - source: registry.example.com/team/app
        destination: registry.example.com/team/app
        latest: 20
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rtk-mirror
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 4 # must equal N in --shard below
      parallelism: 4
      backoffLimitPerIndex: 1 # so that one shard's bad tag stops no other shard
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: mirror
              image: registry.example.com/tools/rtk-inject
              command: [/usr/local/bin/rtk-inject]
              args:
                - mirror
                - --config=/etc/rtk-mirror/mirror.yaml
                - --shard=$(SHARD)/4
                - --cache-dir=/tmp/cache
                - --cache-ref=registry.example.com/tools/rtk-scans
                - --timeout=50m
              env:
                - name: SHARD
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                - name: DOCKER_CONFIG
                  value: /etc/rtk-mirror-logins
              resources:
                requests: {cpu: 500m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/rtk-mirror, readOnly: true}
                - {name: logins, mountPath: /etc/rtk-mirror-logins, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: config
              configMap: {name: rtk-mirror}
            - name: logins
              secret: {secretName: rtk-mirror-logins}
            - name: tmp
              emptyDir: {sizeLimit: 1Gi}
