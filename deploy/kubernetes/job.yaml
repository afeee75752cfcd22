# All pairs on Kubernetes, as a DaskJob of the Dask operator, which must be installed.
# Set the image, the two URLs and the number of workers; then:
#
#     openssl req -x509 -newkey rsa:3072 -nodes -subj /CN=dasksim -keyout tls.key -out tls.crt
#     kubectl create secret tls dasksim-tls --key tls.key --cert tls.crt
#     kubectl create secret generic dasksim-storage --from-env-file credentials.env
#     kubectl apply -f job.yaml
#
# If the job stops, delete it and apply it again: it resumes.
#
# A Dask port runs any code that it is sent, so only holders of the key may connect, and no web
# page is served. The operator has no key, so it cannot scale a running job down.
#
# Status: not run on Kubernetes. `make test-deploy` validates it against the operator's schema, and
# runs its three commands, with its TLS settings, in network namespaces, with one link cut.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dasksim-settings
data:
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT: 300s
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "[]"
  DASK_DISTRIBUTED__WORKER__HTTP__ROUTES: "[]"
---
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dasksim
spec:
  job:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      volumes: &volumes
        - name: tls
          secret: {secretName: dasksim-tls}
      containers:
        - &container
          name: client
          image: REGISTRY/dasksim:0.1.0
          args:
            - dasksim
            - pairwise
            - s3://BUCKET/sets.zarr
            - --output=s3://BUCKET/out.zarr
            - --scheduler=tls://dasksim-scheduler:8786
          envFrom:
            - configMapRef: {name: dasksim-settings}
            - secretRef: {name: dasksim-storage}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          volumes: *volumes
          containers:
            - <<: *container
              name: scheduler
              args:
                - dask
                - scheduler
                - --protocol=tls
                - --port=8786
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              readinessProbe:
                tcpSocket: {port: tcp-comm}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dasksim
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 16
        spec:
          automountServiceAccountToken: false
          volumes: *volumes
          containers:
            - <<: *container
              name: worker
              args:
                - dask
                - worker
                - tls://dasksim-scheduler:8786
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=1
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
