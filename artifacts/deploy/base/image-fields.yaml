# The server must know its own image, so an overlay's `images` also rewrites the annotation that tells it.
images:
- kind: Deployment
  path: spec/template/metadata/annotations/mlplane.io\/image
