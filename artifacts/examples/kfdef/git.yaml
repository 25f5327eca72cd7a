# Follows a branch of a private git repository that holds the tree in manifests/, as a ServiceAccount
# that may edit only this namespace. Put in your own address and token.
apiVersion: kfdef.apps.kubeflow.org/v1
kind: KfDef
metadata:
  name: platform
spec:
  serviceAccountName: installer
  interval: 10m
  repos:
  - name: manifests
    uri: git::https://git.example.com/ml/manifests.git?ref=main
    secretRef: {name: git-login}
  applications:
  - name: greeter
    kustomizeConfig:
      repoRef: {name: manifests, path: greeter}
      overlays: [service]
      parameters:
      - {name: greeting, value: Hello from git}
---
apiVersion: v1
kind: Secret
metadata:
  name: git-login
stringData:
  username: reader
  password: a-token
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: installer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
- {kind: ServiceAccount, name: installer}
