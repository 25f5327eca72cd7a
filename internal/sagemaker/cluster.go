package sagemaker

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewHostReader returns an uncached reader for the Secrets and Namespaces of the host, the cluster that the server is aggregated into.
// It returns nil for a nil config.
func NewHostReader(config *rest.Config) (client.Reader, error) {
	if config == nil {
		return nil, nil
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	return client.New(config, client.Options{Mapper: mapper})
}

// Cluster returns the cluster's ID: that of the flag, or else the UID of the host's kube-system namespace.
// A standalone server, whose host is nil, has none without the flag.
func (c *Connector) Cluster(ctx context.Context, host client.Reader) (string, error) {
	if c.ClusterID != "" || host == nil {
		return c.ClusterID, nil
	}
	if uid := c.hostUID.Load(); uid != nil {
		return *uid, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.CallTimeout)
	defer cancel()
	var namespace corev1.Namespace
	if err := host.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("reading the cluster's ID: %w", err)
	}
	c.hostUID.Store(new(string(namespace.UID)))
	return string(namespace.UID), nil
}
