package apiserver

import (
	"bufio"
	"bytes"
	"io"
	"reflect"
	"slices"

	"github.com/goccy/go-json"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// listChunkBytes is how much of a list is written at once. Each write costs an HTTP/2 frame and a system call, here and in kube-apiserver.
const listChunkBytes = 256 << 10

// groupSerializer has the media types of an API group's requests and responses.
type groupSerializer struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

// newGroupSerializer offers protobuf only if the group has marshalers for it.
// Otherwise the namespace controller and garbage collector would ask for it, fail, and not fall back to JSON.
func newGroupSerializer(codecs runtime.NegotiatedSerializer, protobuf bool) groupSerializer {
	mediaTypes := slices.DeleteFunc(slices.Clone(codecs.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return !protobuf && info.MediaType == runtime.ContentTypeProtobuf
	})
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			mediaTypes[i].Serializer = fastLists{info.Serializer}
		}
	}
	return groupSerializer{codecs, mediaTypes}
}

func (s groupSerializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

// fastLists writes the same bytes as the upstream JSON serializer, with a faster library for lists.
type fastLists struct {
	runtime.Serializer
}

func (s fastLists) Encode(object runtime.Object, w io.Writer) error {
	// An ordinary list has three fields: TypeMeta, ListMeta and Items.
	if list, ok := object.(metav1.ListMetaAccessor); ok && reflect.TypeOf(object).Elem().NumField() == 3 && meta.LenList(object) > 0 {
		return streamList(object, list.GetListMeta(), w)
	}
	return s.Serializer.Encode(object, w)
}

// streamList encodes one item at a time, so that a response is never in memory as a whole.
func streamList(list runtime.Object, metadata metav1.ListInterface, w io.Writer) error {
	apiVersion, kind := list.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	head, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ListInterface `json:"metadata"`
	}{metav1.TypeMeta{Kind: kind, APIVersion: apiVersion}, metadata})
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, min(meta.LenList(list)<<12, listChunkBytes))
	encoder := json.NewEncoder(withoutNewline{out})
	separator := string(head[:len(head)-1]) + `,"items":[`
	if err := meta.EachListItem(list, func(item runtime.Object) error {
		_, _ = out.WriteString(separator) // The next write returns the same error.
		separator = ","
		return encoder.Encode(item)
	}); err != nil {
		return err
	}
	_, _ = out.WriteString("]}\n") // Flush returns the same error.
	return out.Flush()
}

// withoutNewline drops the newline with which an encoder ends each value. Compact JSON has no other.
type withoutNewline struct{ io.Writer }

func (w withoutNewline) Write(data []byte) (int, error) {
	_, err := w.Writer.Write(bytes.TrimSuffix(data, []byte("\n")))
	return len(data), err
}
