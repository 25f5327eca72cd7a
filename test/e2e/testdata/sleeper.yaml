# Runs until the test creates /tmp/done in its launcher.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: sleeper
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            command: [sh, -c, 'until [ -e /tmp/done ]; do sleep 1; done']
    Worker:
      replicas: 1
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
