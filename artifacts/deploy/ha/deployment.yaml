apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlplane
  namespace: mlplane-system
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: mlplane
      containers:
      - name: mlplane
        env:
        - name: ETCD_SERVERS
          valueFrom:
            secretKeyRef: {name: mlplane-etcd, key: servers}
        volumeMounts:
        - {name: etcd, mountPath: /etc/mlplane/etcd, readOnly: true}
      volumes:
      - name: data
        emptyDir: {}
      - name: etcd
        secret:
          secretName: mlplane-etcd
