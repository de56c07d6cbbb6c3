# Two MPI ranks, for Kubeflow's MPI Operator. It needs volumes.yaml, on storage that user 1000 can write to.
# After a node is drained, the launcher starts again and the job resumes from its last checkpoint. After the kubelet
# evicts a worker, as for lack of memory, the MPIJob stays Failed. Then delete it and apply it again, and it resumes.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: cnnbench
spec:
  slotsPerWorker: 1
  sshAuthMountPath: /home/cnnbench/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 20
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: launcher
              image: cnnbench:cpu
              env:
                - {name: PRTE_MCA_prte_default_hostfile, value: /etc/mpi/hostfile}
                - {name: PRTE_MCA_prte_keep_fqdn_hostnames, value: "true"}
              command:
                - cnnbench
                - launch
                - --np=2
                - --model=resnet20
                - --data_dir=/data/cifar10
                - --distortions
                - --optimizer=momentum
                - --num_epochs=160
                - --eval_during_training_every_n_epochs=10
                - --save_model_secs=300
                - --train_dir=/runs/mpijob
    Worker:
      replicas: 2
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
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
              command: [/usr/sbin/sshd, -De, -f, /opt/cnnbench/share/cnnbench/deploy/kubernetes/sshd_config]
              readinessProbe:
                tcpSocket: {port: 2222}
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
