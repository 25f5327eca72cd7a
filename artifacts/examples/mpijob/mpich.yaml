# MPICH in place of Open MPI. Each worker runs two ranks, and mpirun learns that from the hostfile.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce-mpich
spec:
  mpiImplementation: MPICH
  slotsPerWorker: 2
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpich:1
            command: [mpirun, allreduce]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpich:1
