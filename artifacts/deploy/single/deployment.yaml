apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlplane
  namespace: mlplane-system
spec:
  replicas: 1
  # Only one process can hold the data directory.
  strategy:
    type: Recreate
  template:
    spec:
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: mlplane
