package apiserver

import (
	"encoding/json"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mlplane/mlplane/internal/store"
)

// encodings are the media types that one group is served in.
type encodings struct {
	runtime.NegotiatedSerializer
	offered []runtime.SerializerInfo
}

func (e encodings) SupportedMediaTypes() []runtime.SerializerInfo { return e.offered }

func encodingsOf(group store.Group, codecs runtime.NegotiatedSerializer) encodings {
	// Were protobuf offered for types that lack it, the host's namespace controller and garbage collector
	// would ask for it, fail, and not fall back to JSON.
	offered := slices.DeleteFunc(slices.Clone(codecs.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return info.MediaType == runtime.ContentTypeProtobuf && !group.Protobuf
	})
	for i, info := range offered {
		if info.MediaType == runtime.ContentTypeJSON {
			offered[i].Serializer = tableSerializer{info.Serializer}
		}
	}
	return encodings{codecs, offered}
}

// tableSerializer writes the same JSON for a table as the library, which encodes each row's object apart and then parses it again.
type tableSerializer struct {
	runtime.Serializer
}

func (s tableSerializer) Encode(object runtime.Object, w io.Writer) error {
	table, isTable := object.(*metav1.Table)
	if !isTable || len(table.Rows) == 0 {
		return s.Serializer.Encode(object, w)
	}
	type row struct {
		*metav1.TableRow
		Object runtime.Object `json:"object"`
	}
	rows := make([]row, len(table.Rows))
	for i := range rows {
		rows[i] = row{&table.Rows[i], table.Rows[i].Object.Object}
	}
	return json.NewEncoder(w).Encode(struct {
		*metav1.Table
		Rows []row `json:"rows"`
	}{table, rows})
}
