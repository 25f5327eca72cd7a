package apiserver

import (
	"testing"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestTablesAreEncodedAsByTheLibrary(t *testing.T) {
	inUse, _ := runtime.SerializerInfoForMediaType(metascheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	ours, installed := inUse.Serializer.(tableSerializer)
	if !installed {
		t.Fatalf("tables are encoded by %T", inUse.Serializer)
	}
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
		if got, want := runtime.EncodeOrDie(ours, table), runtime.EncodeOrDie(ours.Serializer, table); got != want {
			t.Errorf("got %swant %s", got, want)
		}
	}
}
