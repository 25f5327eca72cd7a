package genericregistry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/goccy/go-json"
	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// printer converts objects to tables for `kubectl get`.
// The objects are of the internal version, hub, whose method public casts them to the versioned type T.
type printer[T, Spec, Status any] struct {
	columns []Column[T]
}

func (p printer[T, Spec, Status]) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	table := &metav1.Table{}
	switch obj := object.(type) {
	case *hub[T, Spec, Status]:
		table.ResourceVersion = obj.ResourceVersion
		table.Rows = []metav1.TableRow{p.row(obj)}
	case *hubList[T, Spec, Status]:
		table.ListMeta = obj.ListMeta
		table.Rows = make([]metav1.TableRow, len(obj.Items))
		for i := range obj.Items {
			table.Rows[i] = p.row(&obj.Items[i])
		}
	default:
		return nil, fmt.Errorf("cannot print %T as a table", object)
	}
	opts, _ := options.(*metav1.TableOptions)
	if opts = cmp.Or(opts, &metav1.TableOptions{}); !opts.NoHeaders {
		table.ColumnDefinitions = p.headings()
	}
	if ctx.Value(jsonTableKey{}) != nil && cmp.Or(opts.IncludeObject, metav1.IncludeMetadata) == metav1.IncludeMetadata {
		return table, encodeMetadata(table.Rows)
	}
	return table, nil
}

// jsonTable is the first media type that kubectl accepts for a table.
const jsonTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

type jsonTableKey struct{}

// MarkJSONTables records in the context that a list will be sent as a JSON table, which a TableConvertor is not told.
func MarkJSONTables(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if first, _, _ := strings.Cut(r.Header.Get("Accept"), ","); first == jsonTable {
			r = r.WithContext(context.WithValue(r.Context(), jsonTableKey{}, true))
		}
		next.ServeHTTP(w, r)
	})
}

// encodeMetadata sets the raw form of each row's object, which k8s.io/apiserver would otherwise produce with a slower library.
func encodeMetadata(rows []metav1.TableRow) (err error) {
	for i := range rows {
		partial := meta.AsPartialObjectMetadata(rows[i].Object.Object.(metav1.Object))
		partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
		if rows[i].Object.Raw, err = json.Marshal(partial); err != nil {
			return err
		}
	}
	return nil
}

func (p printer[T, Spec, Status]) headings() []metav1.TableColumnDefinition {
	docs := metav1.ObjectMeta{}.SwaggerDoc()
	headings := []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name", Description: docs["name"]}}
	for _, column := range p.columns {
		heading := metav1.TableColumnDefinition{Name: column.Name, Type: "string", Description: column.Description}
		if column.Wide {
			heading.Priority = 1
		}
		headings = append(headings, heading)
	}
	return append(headings, metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: docs["creationTimestamp"]})
}

func (p printer[T, Spec, Status]) row(obj *hub[T, Spec, Status]) metav1.TableRow {
	cells := append(make([]any, 0, len(p.columns)+2), obj.Name)
	for _, column := range p.columns {
		cells = append(cells, column.Cell(obj.public()))
	}
	cells = append(cells, metatable.ConvertToHumanReadableDateType(obj.CreationTimestamp))
	return metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: obj}}
}
