apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  selector:
    matchLabels:
      app: greeter
  template:
    metadata:
      labels:
        app: greeter
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: test.local/busybox:1
        command: [httpd, -f, -p, "8080", -h, /www]
        volumeMounts:
        - name: pages
          mountPath: /www
      volumes:
      - name: pages
        configMap:
          name: greeter
