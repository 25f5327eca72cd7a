# No namespace in the cluster can finish deleting while the server is down, so no workload may preempt it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: mlplane
value: 1000000000
description: For the mlplane API server only.
---
# Users' requests wait for these calls to the host, which must not queue behind the controllers' own.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: mlplane-delegation
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration:
    name: workload-high
  distinguisherMethod:
    type: ByUser
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {name: mlplane, namespace: mlplane-system}
    resourceRules:
    - apiGroups: [authentication.k8s.io, authorization.k8s.io]
      resources: [tokenreviews, subjectaccessreviews]
      verbs: [create]
      clusterScope: true
