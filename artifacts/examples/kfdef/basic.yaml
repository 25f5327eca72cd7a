# Installs the tree in manifests/, which `make demo` serves at this address. To serve it yourself:
#   tar -czf manifests.tar.gz manifests && python3 -m http.server -b 127.0.0.1 8879
# A loopback source needs `mlplane serve --source-allow 127.0.0.1`.
apiVersion: kfdef.apps.kubeflow.org/v1
kind: KfDef
metadata:
  name: greeter
spec:
  repos:
  - name: manifests
    uri: http://127.0.0.1:8879/manifests.tar.gz
  applications:
  - name: greeter
    kustomizeConfig:
      repoRef:
        name: manifests
        path: greeter
      overlays:
      - service
      parameters:
      - name: greeting
        value: Hello from a KfDef
