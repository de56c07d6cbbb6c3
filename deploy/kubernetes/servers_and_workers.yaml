# Two parameter servers and two workers. When a pod is evicted, all workers save and stop, and their replacements resume.
# It needs volumes.yaml, and the Secret that docs/clusters.md creates.
apiVersion: v1
kind: Service
metadata:
  name: cnnbench
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: cnnbench}
  ports:
    - {name: grpc, port: 50000}
---
# One entry for each of the completions below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cnnbench-hosts
data:
  SERVERS: cnnbench-ps-0.cnnbench:50000,cnnbench-ps-1.cnnbench:50000
  WORKERS: cnnbench-worker-0.cnnbench:50000,cnnbench-worker-1.cnnbench:50000
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cnnbench-ps
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 20
  podFailurePolicy: # Evictions do not count against that limit, nor do the workers that saved and stopped for one.
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      - {action: Ignore, onExitCodes: {operator: In, values: [143]}}
  podReplacementPolicy: Failed # Not before the old pod has saved and left.
  template:
    metadata:
      labels: {app: cnnbench}
    spec:
      subdomain: cnnbench
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: server
          image: cnnbench:cpu
          command:
            - cnnbench
            - --job_name=ps
            - --task_index=$(INDEX)
            - --ps_hosts=$(SERVERS)
            - --worker_hosts=$(WORKERS)
            - --serve_until_finished
          envFrom:
            - configMapRef: {name: cnnbench-hosts}
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - name: CNNBENCH_TOKEN
              valueFrom:
                secretKeyRef: {name: cnnbench, key: token}
          resources:
            requests: {cpu: 2, memory: 2Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cnnbench-worker
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 20
  podFailurePolicy: # Evictions do not count against that limit, nor do the workers that saved and stopped for one.
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      - {action: Ignore, onExitCodes: {operator: In, values: [143]}}
  podReplacementPolicy: Failed # Not before the old pod has saved and left.
  template:
    metadata:
      labels: {app: cnnbench}
    spec:
      subdomain: cnnbench
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      initContainers:
        - name: download # The first pod fills the volume, and the others wait for it.
          image: cnnbench:cpu
          command: [/opt/cnnbench/quickstart/fetch_data.sh, $(DATA_URL), $(DATA_SHA256), /data/cifar10]
          envFrom:
            - configMapRef: {name: cnnbench-download}
          volumeMounts:
            - {name: data, mountPath: /data}
      containers:
        - name: worker
          image: cnnbench:cpu
          command:
            - cnnbench
            - --job_name=worker
            - --task_index=$(INDEX)
            - --ps_hosts=$(SERVERS)
            - --worker_hosts=$(WORKERS)
            - --model=resnet20
            - --data_dir=/data/cifar10
            - --distortions
            - --optimizer=momentum
            - --num_epochs=160
            - --eval_during_training_every_n_epochs=10
            - --save_model_secs=300
            - --train_dir=/runs/servers_and_workers
          envFrom:
            - configMapRef: {name: cnnbench-hosts}
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - name: CNNBENCH_TOKEN
              valueFrom:
                secretKeyRef: {name: cnnbench, key: token}
          resources:
            limits: {cpu: 4, memory: 4Gi} # With cnnbench:cuda, add nvidia.com/gpu: 1.
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: runs, mountPath: /runs}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: cnnbench-data}
        - name: runs
          persistentVolumeClaim: {claimName: cnnbench-runs}
