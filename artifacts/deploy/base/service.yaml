apiVersion: v1
kind: Service
metadata:
  name: mlplane
  namespace: mlplane-system
spec:
  # Explicit, so that an apply replaces the ExternalName Service of --register-host.
  type: ClusterIP
  selector:
    app.kubernetes.io/name: mlplane
  ports:
  - {name: https, port: 443, targetPort: https}
