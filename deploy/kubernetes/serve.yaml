# rtk-inject serve in front of Docker Hub's official images: two replicas that
# share one store. docs/reference/rtk-inject.md explains the flags. Put in your own image and
# cache repository, and create the two secrets first:
#
#   htpasswd -Bc users NAME
#   kubectl create secret generic rtk-inject-serve-users --from-file=users
#   kubectl create secret tls rtk-inject-serve-tls --cert tls.crt --key tls.key
#
# Nodes pull from outside the cluster's DNS, so the certificate must name the
# address by which they reach the Service.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rtk-inject-serve
spec:
  accessModes: [ReadWriteMany] # for one replica, ReadWriteOnce and the Recreate strategy will do
  resources:
    requests:
      storage: 2Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rtk-inject-serve
  labels:
    app.kubernetes.io/name: rtk-inject-serve
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rtk-inject-serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rtk-inject-serve
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serve
          image: registry.example.com/tools/rtk-inject
          command: [/usr/local/bin/rtk-inject]
          args:
            - serve
            - --upstream=docker.io
            - --allow=library/*
            - --listen=:5000
            - --store=/store
            - --cache-dir=/cache
            - --cache-ref=registry.example.com/tools/rtk-scans
            - --htpasswd=/users/users
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --shutdown-timeout=50s
          env:
            - name: DOCKER_CONFIG
              value: /login
            - name: GOMEMLIMIT
              value: 400MiB
          ports:
            - name: registry
              containerPort: 5000
          readinessProbe:
            httpGet: {path: /healthz, port: registry, scheme: HTTPS}
          livenessProbe:
            httpGet: {path: /healthz, port: registry, scheme: HTTPS}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service sends no more; needs Kubernetes 1.30
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: store, mountPath: /store}
            - {name: cache, mountPath: /cache}
            - {name: users, mountPath: /users, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: login, mountPath: /login, readOnly: true}
      volumes:
        - name: store
          persistentVolumeClaim:
            claimName: rtk-inject-serve
        - name: cache
          emptyDir:
            sizeLimit: 1Gi
        - name: users
          secret:
            secretName: rtk-inject-serve-users
        - name: tls
          secret:
            secretName: rtk-inject-serve-tls
        - name: login # upstream's and the cache's, as `kubectl create secret docker-registry` makes it
          secret:
            secretName: rtk-inject-serve-login
            optional: true
            items:
              - {key: .dockerconfigjson, path: config.json}
---
apiVersion: v1
kind: Service
metadata:
  name: rtk-inject-serve
spec:
  selector:
    app.kubernetes.io/name: rtk-inject-serve
  ports:
    - name: registry
      port: 443
      targetPort: registry
