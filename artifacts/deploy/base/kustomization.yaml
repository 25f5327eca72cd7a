# What every installation shares. Apply ../single or ../ha, which add the storage.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- ../rbac
- user-roles.yaml
- priority.yaml
- service.yaml
- deployment.yaml
labels:
- pairs: {app.kubernetes.io/name: mlplane}
configurations:
- image-fields.yaml
