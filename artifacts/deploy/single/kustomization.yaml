# One replica, with etcd embedded, on a volume of the default storage class.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- claim.yaml
patches:
- path: deployment.yaml
