# Restarts all pods when one fails, up to three times. Evictions and preemptions are free.
# The job is deleted a day after it ends.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce-resilient
spec:
  runPolicy:
    backoffLimit: 3
    failurePolicy:
      action: RestartGang
    cleanPodPolicy: Running
    deleteAfterFinishedSeconds: 86400
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            command: [mpirun, --allow-run-as-root, -n, "2", allreduce]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
