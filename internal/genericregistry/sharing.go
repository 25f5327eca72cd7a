package genericregistry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
)

const (
	sharedSets     = 256
	maxSharedBytes = 16 << 10
)

// fieldSharer saves memory by interning the managed fields of decoded objects, which are never modified in place.
// Objects that are written by the same client usually have identical managed fields.
type fieldSharer struct {
	runtime.Codec
	known *lru.Cache
}

// ShareManagedFields wraps a storage codec so that decoded objects share equal managed fields.
func ShareManagedFields(codec runtime.Codec) runtime.Codec {
	return fieldSharer{codec, lru.New(sharedSets)}
}

func (s fieldSharer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := s.Codec.Decode(data, defaults, into)
	metadata, hasMetadata := object.(metav1.Object)
	if err != nil || !hasMetadata {
		return object, kind, err
	}
	entries := metadata.GetManagedFields()
	for i, entry := range entries {
		if entry.FieldsV1 == nil || entry.FieldsV1.Size() > maxSharedBytes {
			continue
		}
		text := entry.FieldsV1.GetRawString()
		if same, found := s.known.Get(text); found {
			entries[i].FieldsV1 = same.(*metav1.FieldsV1)
		} else {
			s.known.Add(text, entry.FieldsV1)
		}
	}
	return object, kind, nil
}
