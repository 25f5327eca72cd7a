package apiserver

import (
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	apimachineryversion "k8s.io/apimachinery/pkg/version"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	basecompatibility "k8s.io/component-base/compatibility"

	"github.com/mlplane/mlplane/internal/cli/version"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/openapi"
)

// api is the served kinds, with their scheme and encodings.
type api struct {
	kinds  []genericregistry.Kind
	scheme *runtime.Scheme
	codecs serializer.CodecFactory
}

func newAPI(kinds []genericregistry.Kind) (*api, error) {
	a := &api{kinds: kinds, scheme: runtime.NewScheme()}
	// k8s.io/apiserver looks up options, errors and discovery types in this version without a group.
	groupless := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(a.scheme, groupless)
	if err := a.addPublicTypes(a.scheme); err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		// The hub is the internal version, through which the served versions are converted.
		if err := kind.AddHub(a.scheme); err != nil {
			return nil, err
		}
	}
	a.codecs = serializer.NewCodecFactory(a.scheme,
		serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())
	return a, nil
}

func (a *api) addPublicTypes(scheme *runtime.Scheme) error {
	for _, kind := range a.kinds {
		if err := kind.AddPublicTypes(scheme); err != nil {
			return fmt.Errorf("registering %s: %w", kind.Describe().Kind, err)
		}
	}
	return nil
}

// storageCodec writes a kind in its preferred version, as protobuf if it can. It reads either encoding.
func (a *api) storageCodec(kind genericregistry.Names) runtime.Codec {
	mediaType := runtime.ContentTypeJSON
	if kind.Protobuf {
		mediaType = runtime.ContentTypeProtobuf
	}
	encoding, _ := runtime.SerializerInfoForMediaType(a.codecs.SupportedMediaTypes(), mediaType) // The factory has both.
	return a.codecs.CodecForVersions(encoding.Serializer, a.codecs.UniversalDeserializer(), kind.Preferred().GroupVersion(), runtime.InternalGroupVersioner)
}

func (a *api) newConfig() *genericserver.Config {
	config := genericserver.NewConfig(a.codecs)
	config.EffectiveVersion = libraryVersion{compatibility.DefaultBuildEffectiveVersion()}
	namer := openapinamer.NewDefinitionNamer(a.scheme)
	config.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "mlplane", "mlplane"
	return config
}

// libraryVersion serves /version with the Kubernetes release of our libraries, and mlplane's version as build metadata.
// Without linker flags the libraries report a dummy version that kubectl and Helm cannot parse.
type libraryVersion struct {
	basecompatibility.EffectiveVersion
}

func (v libraryVersion) Info() *apimachineryversion.Info {
	info := v.EffectiveVersion.Info()
	own := version.Current()
	info.GitVersion = fmt.Sprintf("v%s.%s.0+mlplane.%s", info.Major, info.Minor, strings.ReplaceAll(own.Version, "+", "."))
	info.GitCommit = own.Commit
	return info
}

// install serves every kind in each of its versions.
func (a *api) install(server *genericserver.GenericAPIServer, storage []*genericregistry.Storage) error {
	var infos []*genericserver.APIGroupInfo
	groups := genericregistry.Groups(genericregistry.NamesOf(storage))
	for _, group := range groups {
		routes := map[string]rest.Storage{}
		for _, kind := range storage {
			if kind.Describe().Group == group.Name {
				maps.Copy(routes, kind.Routes)
			}
		}
		info := genericserver.NewDefaultAPIGroupInfo(group.Name, a.scheme, runtime.NewParameterCodec(a.scheme), a.codecs)
		info.NegotiatedSerializer = newGroupSerializer(a.codecs, group.Protobuf)
		info.PrioritizedVersions = nil
		for _, version := range group.Versions {
			info.PrioritizedVersions = append(info.PrioritizedVersions, schema.GroupVersion{Group: group.Name, Version: version})
			info.VersionedResourcesStorageMap[version] = routes
		}
		infos = append(infos, &info)
	}
	if err := server.InstallAPIGroups(infos...); err != nil {
		return fmt.Errorf("installing the API: %w", err)
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			server.AggregatedDiscoveryGroupManager.SetGroupVersionPriority(
				metav1.GroupVersion{Group: group.Name, Version: version}, genericregistry.GroupPriority, group.VersionPriority(version))
		}
	}
	return nil
}
