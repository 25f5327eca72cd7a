# A v1 job gets exec launch: its workers need no sshd.
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata:
  name: allreduce-exec
spec:
  runPolicy:
    cleanPodPolicy: Running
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
