# Model-labelled mistakes. The findings are in ../mistakes.txt.
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata:
  generateName: sweep-
spec:
  slotsPerWorker: 1
  slotsPerWorker: 2
  mpiReplicaSpecs:
    Launcher: &role
      replicas: 1
      template:
        spec:
          containers:
          - name: main
            image: mpi
            comand: [mpirun]
    Worker:
      <<: *role
      replicas: -1
---
---
apiVersion: v1
kind: ConfigMap
data: {a: 1, a: 2}
--- # another
apiVersion: sagemaker.aws.amazon.com/v1
kind: HyperparameterTuningJob
metadata:
  name: mistyped
  labels:
    app.kubernetes.io/version: 1.5
spec:
  hyperParameterTuningJobConfig:
    trainingJobEarlyStoppingType: Off
---
kind: KfDef
metadata: [
---
apiVersion: kubeflow.org/v1alpha1
kind: MPIJob
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJobs
---
apiVersion: kubeflow.com/v1
kind: MPIJob
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
---
apiVersion: kubeflow.org/v1
Kind: MPIJob
---
replicas: 3
