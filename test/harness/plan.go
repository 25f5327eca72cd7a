package harness

import (
	"context"
	"encoding/json"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Plan requests the dry-run subresource plan for a manifest, or for the stored object if manifest is nil, without retries.
// It may be called from any goroutine.
func Plan[P, M any](as *Access, kind Kind, name client.ObjectKey, manifest *M) (*P, error) {
	config := rest.CopyConfig(as.Config)
	config.Timeout = timeout
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	request := api.RESTClient().Get()
	if manifest != nil {
		body, err := json.Marshal(manifest)
		if err != nil {
			return nil, err
		}
		request = api.RESTClient().Post().SetHeader("Content-Type", "application/json").Body(body)
	}
	result := request.AbsPath(kind.Path(name.Namespace), name.Name, "plan").MaxRetries(0).Do(context.Background())
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	plan := new(P)
	return plan, json.Unmarshal(body, plan)
}
