# A sum across three workers, over SSH. The image is the one that the local cluster builds.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            command: [mpirun, --allow-run-as-root, -n, "3", allreduce]
    Worker:
      replicas: 3
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
