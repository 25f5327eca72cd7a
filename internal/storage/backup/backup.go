// Package backup saves every object of a running server to a file, on demand or on a schedule, and restores such files.
//
// A backup holds objects, not etcd's files, so it restores into an embedded or an external etcd, under any encryption key.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

// format is the version of the file.
const format = 1

// ErrNotServed reports that the response for a kind did not come from mlplane.
var ErrNotServed = errors.New("it is not served by mlplane here")

// File is a backup in memory.
type File struct {
	Format int       `json:"mlplaneBackup"`
	Taken  time.Time `json:"taken"`
	// Objects are in their preferred versions.
	Objects []unstructured.Unstructured `json:"objects"`
}

type visitor func(*unstructured.Unstructured) error

// Take reads the objects of each kind from one consistent list. It also returns the kinds that mlplane does not serve in the cluster.
func Take(ctx context.Context, config *rest.Config, kinds []genericregistry.Kind) (file *File, skipped []string, err error) {
	file = &File{Format: format, Taken: time.Now().UTC()}
	skipped, err = eachObject(ctx, config, kinds, appendTo(&file.Objects))
	return file, skipped, err
}

// Summary says what Write has written.
type Summary struct {
	// Count includes the placeholders: stubs without a spec, for objects that the store lacks or cannot decode.
	Count int
	// Skipped are the kinds that mlplane does not serve in the cluster.
	Skipped []string
	// Placeholders name the objects of which the backup holds only a placeholder, each as "KIND NAMESPACE/NAME".
	Placeholders []string
}

// Write is like Take, but streams the backup to out as JSON.
func Write(ctx context.Context, config *rest.Config, kinds []genericregistry.Kind, out io.Writer) (summary Summary, err error) {
	if _, err := fmt.Fprintf(out, `{"mlplaneBackup":%d,"taken":%q,"objects":[`, format, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return Summary{}, err
	}
	objects := json.NewEncoder(out)
	if summary.Skipped, err = eachObject(ctx, config, kinds, func(object *unstructured.Unstructured) error {
		if genericregistry.IsPlaceholder(object) {
			summary.Placeholders = append(summary.Placeholders, fmt.Sprintf("%s %s/%s", object.GetKind(), object.GetNamespace(), object.GetName()))
		}
		if summary.Count++; summary.Count > 1 {
			if _, err := io.WriteString(out, ","); err != nil {
				return err
			}
		}
		return objects.Encode(object.Object)
	}); err != nil {
		return Summary{}, err
	}
	_, err = io.WriteString(out, "]}\n")
	return summary, err
}

// List returns all objects of a kind.
func List(ctx context.Context, config *rest.Config, names genericregistry.Names) (objects []unstructured.Unstructured, err error) {
	err = eachOfKind(ctx, config, names, appendTo(&objects))
	return objects, err
}

func appendTo(objects *[]unstructured.Unstructured) visitor {
	return func(object *unstructured.Unstructured) error {
		*objects = append(*objects, *object)
		return nil
	}
}

func eachObject(ctx context.Context, config *rest.Config, kinds []genericregistry.Kind, visit visitor) (skipped []string, err error) {
	for _, names := range genericregistry.NamesOf(kinds) {
		if err := eachOfKind(ctx, config, names, visit); errors.Is(err, ErrNotServed) {
			skipped = append(skipped, names.Kind)
		} else if err != nil {
			return nil, err
		}
	}
	if len(skipped) == len(kinds) {
		return nil, fmt.Errorf("mlplane does not respond at %s", config.Host)
	}
	return skipped, nil
}

// eachOfKind lists a kind in the first of its versions that mlplane serves.
func eachOfKind(ctx context.Context, config *rest.Config, names genericregistry.Names, visit visitor) error {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return requireIDHeader{next} })
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, version := range names.Versions {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := api.Resource(names.Resource().WithVersion(version)).List(ctx, options)
			if options.Continue != "" && errors.Is(err, ErrNotServed) {
				return nil, errors.New("mlplane stopped serving the kind during the list")
			}
			return page, err
		})
		pages.PageBufferSize = 1
		if err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			// Every version has the same fields.
			item.GetObjectKind().SetGroupVersionKind(names.Preferred())
			return visit(item.(*unstructured.Unstructured))
		}); !errors.Is(err, ErrNotServed) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("listing %s: %w", names.Resource(), err)
	}
	return nil
}

// requireIDHeader keeps a CRD's objects, or the host's 404, from being mistaken for mlplane's response.
type requireIDHeader struct {
	next http.RoundTripper
}

func (r requireIDHeader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.Header.Get(genericregistry.IDHeader) != "" {
		return response, err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotFound {
		response.Body.Close()
		return nil, ErrNotServed
	}
	return response, nil
}
