# Installs mlplane from your own registry.
resources:
- ../../deploy/single
images:
- {name: localhost/mlplane, newName: registry.example/mlplane, newTag: v1}
# Optional: more flags.
patches:
- target: {kind: Deployment, name: mlplane}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --gang-scheduling=volcano}
