apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mlplane
  namespace: mlplane-system
  labels:
    app.kubernetes.io/name: mlplane
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: mlplane
