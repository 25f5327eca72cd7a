apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /mnt/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.0.0.1]
clusterDomain: cluster.local
