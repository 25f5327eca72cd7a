# Laid over config/components of Kueue's module, with the names of its default installation.
namespace: kueue-system
namePrefix: kueue-
resources: [crd, webhook, internalcert]
patches:
- target: {kind: Service}
  patch: |
    - {op: replace, path: /spec, value: {type: ExternalName, externalName: localhost}}
