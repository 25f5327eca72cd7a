# Replaces a lost worker under the running launcher, and follows `kubectl scale mpijob/elastic --replicas=N`.
# The launcher only prints the running workers. An elastic program, such as horovodrun, reads the same script.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: elastic
spec:
  runPolicy:
    failurePolicy:
      action: ReplaceWorker
    activeDeadlineSeconds: 3600
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: launcher
            image: test.local/mpi:1
            command: [sh, -c, "for i in $(seq 60); do /etc/mpi/discover_hosts.sh; sleep 10; done"]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: test.local/mpi:1
