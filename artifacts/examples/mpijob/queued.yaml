# Waits, with no pods, until Kueue admits it from the LocalQueue `team`.
# Without Kueue, `kubectl mlplane resume mpijob/allreduce-queued` starts it.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce-queued
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  runPolicy:
    suspend: true
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            resources: {requests: {cpu: 100m}}
            command: [mpirun, --allow-run-as-root, allreduce]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
            resources: {requests: {cpu: 100m}}
