package main

import (
	"bytes"
	"errors"
	"math/rand"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"
)

const roundTripSeeds = 25

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func decodableValues(serializer.CodecFactory) []any {
	return []any{
		func(value *intstr.IntOrString, c randfill.Continue) { *value = intstr.FromInt32(c.Int31()) },
		func(raw *runtime.RawExtension, _ randfill.Continue) {
			raw.Raw = []byte(`{"kept":{"as":["written",1]}}`)
		},
	}
}

// A random object of any version is stored, read and written back through every version, and must come out the same.
func TestNothingIsLostBetweenVersions(t *testing.T) {
	for _, kind := range must(offlineKinds()) {
		names, scheme := kind.Describe(), runtime.NewScheme()
		if err := errors.Join(kind.AddPublicTypes(scheme), kind.AddHub(scheme)); err != nil {
			t.Fatal(err)
		}
		codecs := serializer.NewCodecFactory(scheme)
		asJSON := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{})
		asStored := runtime.Encoder(asJSON)
		if names.Protobuf {
			asStored = protobuf.NewSerializer(scheme, scheme)
		}
		through := func(data []byte, version string, encoder runtime.Encoder) []byte {
			object := must(runtime.Decode(codecs.UniversalDecoder(), data)).DeepCopyObject()
			return must(runtime.Encode(codecs.EncoderForVersion(encoder, names.In(version).GroupVersion()), object))
		}
		for _, written := range names.Versions {
			for seed := range int64(roundTripSeeds) {
				object := must(scheme.New(names.In(written)))
				fuzzer.FuzzerFor(fuzzer.MergeFuzzerFuncs(metafuzzer.Funcs, decodableValues), rand.NewSource(seed), codecs).
					NilChance(0.1).NumElements(1, 2).Fill(object)
				scheme.Default(object)
				original := must(runtime.Encode(codecs.LegacyCodec(names.In(written).GroupVersion()), object))
				for _, other := range names.Versions {
					if back := through(through(original, other, asStored), written, asJSON); !bytes.Equal(back, original) {
						t.Fatalf("%s through %s, seed %d:\n%s", names.In(written), other, seed, cmp.Diff(string(original), string(back)))
					}
				}
			}
		}
	}
}
