// Package admin implements the administrator's commands of the mlplane binary, which work through the host cluster.
package admin

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Cluster holds an administrator's connection to a host cluster: the Kubernetes cluster that mlplane extends.
type Cluster struct {
	config *rest.Config
	client client.Client
	kinds  []genericregistry.Kind
	out    io.Writer
}

// Connect returns a Cluster whose commands print to out.
func Connect(config *rest.Config, kinds []genericregistry.Kind, out io.Writer) (*Cluster, error) {
	c, err := host.NewClient(config)
	return &Cluster{config: config, client: c, kinds: kinds, out: out}, err
}

func (c *Cluster) observe(ctx context.Context) ([]apiservice.Group, error) {
	groups, err := apiservice.Observe(ctx, c.client, c.client, genericregistry.NamesOf(c.kinds))
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("%s serves no CRDs or APIServices, as with a standalone mlplane: choose a cluster with --kubeconfig or --context", c.config.Host)
	}
	return groups, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// writeExport writes objects as a YAML stream that only its owner can read.
func (c *Cluster) writeExport(path string, objects []unstructured.Unstructured) error {
	var documents []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		documents = append(append(documents, "---\n"...), document...)
	}
	if err := renameio.WriteFile(path, documents, 0o600); err != nil {
		return fmt.Errorf("writing the export: %w", err)
	}
	fmt.Fprintf(c.out, "Exported %d object(s) to %s.\n", len(objects), path)
	return nil
}
