apiVersion: v1
kind: Service
metadata:
  name: mlplane
  namespace: mlplane-system
spec:
  selector:
    app.kubernetes.io/name: mlplane
  ports:
  - {name: https, port: 443, targetPort: https}
