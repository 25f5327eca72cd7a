package apiserver

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
)

func TestTablesAreEncodedAsByTheLibrary(t *testing.T) {
	library := json.NewSerializerWithOptions(json.DefaultMetaFactory, nil, nil, json.SerializerOptions{})
	metadata := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: "<a>", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "m", FieldsV1: metav1.NewFieldsV1(`{"f:spec": {}}`)}},
	}}
	for _, rows := range [][]metav1.TableRow{nil, {}, {
		{Cells: []any{"a", 1}, Object: runtime.RawExtension{Object: metadata}},
		{Cells: []any{"b", nil}, Conditions: []metav1.TableRowCondition{{Type: metav1.RowCompleted}}},
	}} {
		table := &metav1.Table{
			TypeMeta: metav1.TypeMeta{Kind: "Table"}, ListMeta: metav1.ListMeta{Continue: "more"},
			ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name"}}, Rows: rows,
		}
		if got, want := runtime.EncodeOrDie(tableSerializer{library}, table), runtime.EncodeOrDie(library, table); got != want {
			t.Errorf("got %swant %s", got, want)
		}
	}
}
