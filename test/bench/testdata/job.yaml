# A training job of ordinary size: 2.4 KB as JSON.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  labels: {app: resnet, team: vision, experiment: learning-rate-sweep}
  annotations: {description: ResNet-50 on ImageNet with Horovod and mixed precision}
spec:
  slotsPerWorker: 8
  runPolicy: {cleanPodPolicy: Running, backoffLimit: 3, ttlSecondsAfterFinished: 3600}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        metadata:
          labels: {app: resnet, role: launcher}
        spec:
          containers:
          - name: launcher
            image: registry.example.com/vision/resnet-horovod:0.28.1
            command: [mpirun, --allow-run-as-root, -np, "32", -bind-to, none, -map-by, slot, -x, NCCL_DEBUG=INFO, -x, LD_LIBRARY_PATH,
              -x, PATH, -mca, pml, ob1, -mca, btl, ^openib, python, /workspace/train.py]
            args: [--model=resnet50, --batch-size=256, --epochs=90, --data=/data/imagenet, --checkpoints=/checkpoints]
            env:
            - {name: OMP_NUM_THREADS, value: "4"}
            - {name: HOROVOD_FUSION_THRESHOLD, value: "67108864"}
            - {name: HOROVOD_CYCLE_TIME, value: "3.5"}
            - {name: HOROVOD_TIMELINE, value: /checkpoints/timeline.json}
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {cpu: "2", memory: 4Gi}
    Worker:
      replicas: 4
      template:
        metadata:
          labels: {app: resnet, role: worker}
          annotations: {sidecar.istio.io/inject: "false"}
        spec:
          nodeSelector: {accelerator: a100}
          tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
          - name: worker
            image: registry.example.com/vision/resnet-horovod:0.28.1
            env:
            - {name: OMP_NUM_THREADS, value: "4"}
            - {name: NCCL_DEBUG, value: INFO}
            - {name: NCCL_SOCKET_IFNAME, value: eth0}
            - {name: NCCL_IB_DISABLE, value: "0"}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            resources:
              requests: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "8"}
              limits: {cpu: "64", memory: 512Gi, nvidia.com/gpu: "8"}
            readinessProbe: {tcpSocket: {port: 22}, initialDelaySeconds: 2, periodSeconds: 3}
            volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: checkpoints, mountPath: /checkpoints}
            - {name: shared-memory, mountPath: /dev/shm}
          volumes:
          - {name: data, persistentVolumeClaim: {claimName: imagenet}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
          - {name: shared-memory, emptyDir: {medium: Memory}}
