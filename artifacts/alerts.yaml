# Example Prometheus rules, for a scrape job named mlplane.
groups:
- name: mlplane
  rules:
  - alert: MlplaneDown
    expr: absent(up{job="mlplane"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No mlplane replica answers, so no namespace in the cluster can finish deleting.
  - alert: MlplaneStoreWithheld
    expr: max(mlplane_store_withheld) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: mlplane answers 503. `kubectl get ml` gives the reason.
  - alert: MlplaneStoreFull
    expr: max(mlplane_store_full) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: mlplane refuses writes, since its store or disk is full.
  - alert: MlplaneControllersStopped
    expr: sum(mlplane_controllers_running) != 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Exactly one replica should run mlplane's controllers.
  - alert: MlplaneRegistrationProblem
    # kubeflow.org/v1 is often left to other kinds on purpose.
    expr: max by (apiservice) (mlplane_registration_problem{apiservice!="v1.kubeflow.org"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.apiservice }} is not registered, or hides a CRD. `mlplane check` says why."
  - alert: MlplaneCertificateNotRenewed
    expr: min(mlplane_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: mlplane's serving certificate ends within two weeks.
