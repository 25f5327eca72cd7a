package apiserver

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/randfill"

	"github.com/mlplane/mlplane/internal/kinds"
)

func TestJSONIsEncodedAsUpstreamDoes(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := kinds.All.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	codecs := serializer.NewCodecFactory(scheme, serializer.WithStreamingCollectionEncodingToJSON())
	upstream, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	ours, _ := runtime.SerializerInfoForMediaType(newGroupSerializer(codecs, true).SupportedMediaTypes(), runtime.ContentTypeJSON)
	awkward := []string{"", "<a&b>", "\x00\b\f\n\r\t\x7f", `"\`, "\u2028\u2029", "\xff\xc3", "😀"}
	text := func(c randfill.Continue) string { return awkward[c.Intn(len(awkward))] + c.String(c.Intn(40)) }
	freeForm := func(c randfill.Continue) []byte {
		indented, _ := json.MarshalIndent(map[string][]float64{text(c): {c.NormFloat64()}, "b": nil}, "", " ") // These values always encode.
		return append(indented[:len(indented)-1], `, "<>": "\u00e9&"}`...)
	}
	for kind, goType := range scheme.AllKnownTypes() {
		for seed := range int64(10) {
			object := reflect.New(goType).Interface().(runtime.Object)
			fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), codecs).NilChance(float64(seed)/10).NumElements(0, 2).Funcs(
				func(s *string, c randfill.Continue) { *s = text(c) },
				func(raw *runtime.RawExtension, c randfill.Continue) { raw.Raw = freeForm(c) },
				func(entry *metav1.ManagedFieldsEntry, c randfill.Continue) {
					entry.FieldsV1 = metav1.NewFieldsV1(string(freeForm(c)))
				},
			).Fill(object)
			object.GetObjectKind().SetGroupVersionKind(kind)
			if got, want := runtime.EncodeOrDie(ours.Serializer, object), runtime.EncodeOrDie(upstream.Serializer, object); got != want {
				t.Fatalf("%s, seed %d:\n got %swant %s", kind, seed, got, want)
			}
		}
	}
}
