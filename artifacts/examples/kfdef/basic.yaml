# Installs the tree in manifests/, which `make demo` serves at this address. ../README.md says how to serve it yourself.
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
