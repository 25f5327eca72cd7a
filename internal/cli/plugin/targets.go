package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kinds"
)

// target is an object that a command line names. It may not exist.
type target struct {
	kind            *kinds.Kind
	namespace, name string
	// manifest is the object as written, if it came from a file.
	manifest *unstructured.Unstructured

	client *rest.RESTClient
}

// String returns KIND/NAME.
func (t target) String() string { return t.kind.Singular() + "/" + t.name }

// request starts a request for the object, or with SubResource for one of its subresources.
func (t target) request(method string) *rest.Request {
	return t.client.Verb(method).Namespace(t.namespace).Resource(t.kind.Plural).Name(t.name)
}

// get reads the object, and sets its apiVersion and kind.
func (t target) get(ctx context.Context) (kinds.Object, error) {
	return t.result(t.request(http.MethodGet).Do(ctx).Get())
}

func (t target) result(object runtime.Object, err error) (kinds.Object, error) {
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(t.kind.Preferred())
	return object.(kinds.Object), nil
}

// selection finds a command's objects as kubectl does: by KIND/NAME, KIND NAME, or the flags that the command adds.
type selection struct {
	*session
	accepted kinds.List
	// allowUnsupported lets arguments name any kind, for a command that has its own error for the kinds that it does not support.
	allowUnsupported bool

	files         resource.FilenameOptions
	labels        string
	allNamespaces bool
	// wholeKinds makes a kind without a name select all objects of that kind.
	wholeKinds bool
}

// selectionFor returns a selection of the accepted kinds, and registers shell completion for the command's arguments.
func (s *session) selectionFor(command *cobra.Command, accepted kinds.List) *selection {
	chosen := &selection{session: s, accepted: accepted}
	command.ValidArgsFunction = chosen.complete
	return chosen
}

func (s *selection) addFileFlags(command *cobra.Command) {
	addFileFlags(command, &s.files)
}

func (s *selection) addLabelFlag(command *cobra.Command) {
	command.Flags().StringVarP(&s.labels, "selector", "l", "", "Labels that the objects of a kind must have, such as team=vision.")
}

func addFileFlags(command *cobra.Command, files *resource.FilenameOptions) {
	command.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "Files or directories of manifests; - is standard input. Other kinds in them are skipped.")
	command.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read the directories in -f recursively.")
	cobra.CheckErr(command.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

// one returns the only object that is named.
func (s *selection) one(args []string) (target, error) {
	targets, err := s.all(args)
	if err != nil {
		return target{}, err
	}
	if len(targets) != 1 {
		return target{}, fmt.Errorf("name one object, not %d", len(targets))
	}
	return targets[0], nil
}

// all returns the objects that are named. Objects given by name or in a file are not fetched, and may not exist.
func (s *selection) all(args []string) ([]target, error) {
	namespace, explicit, err := s.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	builder := resource.NewBuilder(s.flags).Unstructured().NamespaceParam(namespace).DefaultNamespace().Flatten()
	switch fromFiles := len(s.files.Filenames) > 0; {
	case fromFiles && (len(args) > 0 || s.labels != ""):
		return nil, errors.New("give either -f, or kinds, names and labels")
	case fromFiles:
		return s.inFiles(builder, namespace, explicit)
	case len(s.accepted) == 1 && len(args) == 1 && !strings.Contains(args[0], "/"):
		args = []string{s.accepted[0].Singular(), args[0]}
	case len(args) == 0 || len(args) == 1 && !strings.Contains(args[0], "/") && !s.wholeKinds && s.labels == "":
		return nil, fmt.Errorf("name an object as KIND/NAME, such as %s/demo", s.accepted[0].Singular())
	}
	infos, err := builder.AllNamespaces(s.allNamespaces).LabelSelectorParam(s.labels).
		ResourceTypeOrNameArgs(s.wholeKinds, args...).RequireObject(false).Do().Infos()
	if err != nil {
		return nil, err
	}
	allowed := s.accepted
	if s.allowUnsupported {
		allowed = kinds.All
	}
	targets := make([]target, len(infos))
	for i, info := range infos {
		k := allowed.Find(info.Mapping.GroupVersionKind.GroupKind())
		if k == nil {
			return nil, fmt.Errorf("%s is not of the kind %s", info.ObjectName(), s.accepted)
		}
		if targets[i], err = s.newTarget(k, info.Namespace, info.Name); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// inFiles parses the files without discovery, because they may contain kinds that the cluster does not serve.
func (s *selection) inFiles(builder *resource.Builder, namespace string, explicit bool) ([]target, error) {
	infos, err := builder.Local().FilenameParam(false, &s.files).Do().Infos()
	if err != nil {
		return nil, err
	}
	var targets []target
	for _, info := range infos {
		manifest := info.Object.(*unstructured.Unstructured)
		k := s.accepted.Find(manifest.GroupVersionKind().GroupKind())
		switch {
		case k == nil:
			continue
		case manifest.GetName() == "":
			return nil, fmt.Errorf("%s: a %s has no metadata.name", info.Source, k.Kind)
		case manifest.GetNamespace() == "":
			manifest.SetNamespace(namespace)
		case explicit && manifest.GetNamespace() != namespace:
			return nil, fmt.Errorf("%s: %s is in the namespace %q, but --namespace is %q", info.Source, manifest.GetName(), manifest.GetNamespace(), namespace)
		}
		found, err := s.newTarget(k, manifest.GetNamespace(), manifest.GetName())
		if err != nil {
			return nil, err
		}
		found.manifest = manifest
		targets = append(targets, found)
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("there is no %s in %s", s.accepted, strings.Join(s.files.Filenames, ", "))
	}
	return targets, nil
}

func (s *session) newTarget(k *kinds.Kind, namespace, name string) (target, error) {
	client, err := s.client(k)
	return target{kind: k, namespace: namespace, name: name, client: client}, err
}

// servedKinds returns our resources that the cluster serves. It avoids the resource category "ml", because kubectl's discovery cache may be stale.
func (s *selection) servedKinds() (string, error) {
	mapper, err := s.flags.ToRESTMapper()
	if err != nil {
		return "", err
	}
	var served []string
	for _, k := range s.accepted {
		if _, err := mapper.RESTMapping(k.Preferred().GroupKind()); err == nil {
			served = append(served, k.Plural+"."+k.Group)
		} else if !meta.IsNoMatchError(err) {
			return "", err
		}
	}
	if len(served) == 0 {
		return "", fmt.Errorf("this cluster serves no %s; `mlplane check` explains why", s.accepted)
	}
	return strings.Join(served, ","), nil
}
