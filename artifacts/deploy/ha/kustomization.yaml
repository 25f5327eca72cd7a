# Three replicas on an external etcd, which the Secret mlplane-etcd describes. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- disruption-budget.yaml
patches:
- path: deployment.yaml
- path: arguments.yaml
  target: {kind: Deployment, name: mlplane}
