# There is no storage provisioner, so this one volume serves the first claim.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: node
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  local: {path: /volume}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [node]}
