{{- $selector := include "mlplane.selector" . | fromYaml | toJson }}
apiVersion: v1
kind: Service
metadata:
  {{- include "mlplane.metadata" (list . "mlplane" (dict "app.kubernetes.io/component" "api")) | nindent 2 }}
spec:
  type: ClusterIP
  selector: {{ $selector }}
  ports:
  - {name: https, port: 443, targetPort: https}
{{- if not .Values.externalEtcd.secretName }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "mlplane.metadata" (list . "mlplane-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ $selector }}
  ports:
  - {name: peers, port: 2380, targetPort: peers}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mlplane.metadata" (list . "mlplane") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ $selector }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8443}]
    {{- with .Values.networkPolicy.apiFrom }}
    from: {{ toJson . }}
    {{- end }}
  - ports: [{port: 2380}]
    from:
    - podSelector:
        matchLabels: {{ $selector }}
{{- end }}
