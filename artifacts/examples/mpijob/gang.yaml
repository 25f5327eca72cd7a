# Has all its pods placed together, from a queue of Volcano's. The server needs --gang-scheduling=volcano.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce-gang
spec:
  runPolicy:
    schedulingPolicy:
      queue: research
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            command: [mpirun, --allow-run-as-root, allreduce]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
