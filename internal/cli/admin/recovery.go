package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/recovery"
)

// releaseBatch keeps a release within the limit on a request's body.
const releaseBatch = 1000

// Recovery lists and releases the recovery holds of a server, through a host cluster or directly.
// A hold makes the controllers only observe an object after a restore, and releasing it lets them act again.
type Recovery struct {
	client rest.Interface
	out    io.Writer
	// holds are listed by the URL path of their API group.
	holds map[string][]recovery.Hold
}

// ReadRecovery reads the holds of every API group that mlplane serves.
func ReadRecovery(ctx context.Context, config *rest.Config, kinds []genericregistry.Kind, out io.Writer) (*Recovery, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &Recovery{client: client.RESTClient(), out: out, holds: map[string][]recovery.Hold{}}
	for _, group := range genericregistry.Groups(genericregistry.NamesOf(kinds)) {
		for _, version := range group.Versions {
			path := "/apis/" + group.Name + "/" + version + "/" + recovery.Resource
			holds, err := r.request(ctx, http.MethodGet, path, nil)
			if apierrors.IsNotFound(err) {
				// The version is not registered, or belongs to CRDs.
				continue
			} else if err != nil {
				return nil, fmt.Errorf("reading the recovery holds of %s: %w", group.Name, err)
			}
			r.holds[path] = holds
			break
		}
	}
	if len(r.holds) == 0 {
		return nil, fmt.Errorf("mlplane is not served at %s", config.Host)
	}
	return r, nil
}

func (r *Recovery) request(ctx context.Context, method, path string, body []byte) ([]recovery.Hold, error) {
	result := r.client.Verb(method).AbsPath(path).SetHeader("Content-Type", "application/json").Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	response, _ := result.Raw() // Its error is the result's.
	var list recovery.List
	err := json.Unmarshal(response, &list)
	return list.Items, err
}

func (r *Recovery) all() []recovery.Hold {
	all := []recovery.Hold{}
	for _, holds := range r.holds {
		all = append(all, holds...)
	}
	slices.SortFunc(all, func(a, b recovery.Hold) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// PrintJSON prints the holds as a recovery.List.
func (r *Recovery) PrintJSON() error {
	encoder := json.NewEncoder(r.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(recovery.List{Items: r.all()})
}

// Print prints the holds as a table.
func (r *Recovery) Print() error {
	all := r.all()
	if len(all) == 0 {
		_, err := fmt.Fprintln(r.out, "Nothing is held.")
		return err
	}
	table := tabwriter.NewWriter(r.out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tNEXT STEP")
	for _, hold := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", escaped(hold.ID), hold.State, escaped(hold.Detail))
	}
	return table.Flush()
}

// escaped replaces control characters, which names and error messages can contain, with escape sequences.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Release releases the holds with the given IDs, or all holds if there are none. If an ID is unknown, it releases nothing.
func (r *Recovery) Release(ctx context.Context, ids []string) error {
	wanted, unknown := sets.New(ids...), sets.New(ids...)
	for _, hold := range r.all() {
		unknown.Delete(hold.ID)
	}
	if len(unknown) > 0 {
		return fmt.Errorf("nothing was released, because %q is not held: `mlplane recovery` lists the IDs", sets.List(unknown)[0])
	}
	for path, holds := range r.holds {
		var selected []string
		for _, hold := range holds {
			if len(ids) == 0 || wanted.Has(hold.ID) {
				selected = append(selected, hold.ID)
			}
		}
		for batch := range slices.Chunk(selected, releaseBatch) {
			body, _ := json.Marshal(recovery.Release{IDs: batch}) // It has only strings.
			released, err := r.request(ctx, http.MethodPost, path, body)
			if err != nil {
				return fmt.Errorf("releasing %s: %w", escaped(batch[0]), err)
			}
			for _, hold := range released {
				fmt.Fprintf(r.out, "Released %s.\n", escaped(hold.ID))
			}
		}
	}
	return nil
}
