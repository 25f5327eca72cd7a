package crdmigration

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// maxNamed limits how many objects or clients one message names.
const maxNamed = 5

// Preflight is the result of checking a group before its adoption: the migration of its CRDs' objects into mlplane's store.
type Preflight struct {
	// Objects counts the objects that would be adopted, by CRD name.
	Objects map[string]int
	// Obstacles block the adoption. Each says how to remove it.
	Obstacles []string
	// Dropped describes the versions that the administrator has agreed to stop serving.
	Dropped []string
}

func (p *Preflight) obstacle(format string, args ...any) {
	p.Obstacles = append(p.Obstacles, fmt.Sprintf(format, args...))
}

// Preflight checks whether a group can be adopted. It changes nothing.
func (c Cluster) Preflight(ctx context.Context, group Group, kinds []genericregistry.Kind) (*Preflight, error) {
	running, err := c.runningOperators(ctx, group)
	if err != nil {
		return nil, err
	}
	result := &Preflight{Objects: map[string]int{}, Obstacles: running}
	// Foreign CRDs define other projects' kinds. An APIService for their version would hide them.
	if foreign := group.foreignAfterAdoption(group.Versions[0]); len(foreign) > 0 {
		result.obstacle("%s would be hidden", strings.Join(foreign, ", "))
	}
	if err := c.checkChildren(ctx, result, group, kinds); err != nil {
		return nil, err
	}
	// The conflicting CRDs define mlplane's kinds. The siblings define the old operator's other kinds.
	for _, definition := range slices.Concat(group.ConflictingCRDs(), group.siblings()) {
		if problem := problemWith(definition); problem != "" {
			result.obstacle("%s %s", definition.Name, problem)
			continue
		}
		objects, err := c.listServed(ctx, definition)
		if err != nil {
			return nil, err
		}
		if kind, ours := kindOf(definition, kinds); ours {
			result.Objects[definition.Name] = len(objects)
			result.checkTypes(kind, objects)
			result.checkVersions(group, definition, objects, c.DropVersions)
		} else {
			result.checkSibling(definition, objects)
		}
	}
	return result, nil
}

// checkChildren finds the jobs of the v1alpha2 operator, whose workers mlplane's controller would not recognize.
func (c Cluster) checkChildren(ctx context.Context, result *Preflight, group Group, kinds []genericregistry.Kind) error {
	for _, names := range genericregistry.NamesOf(kinds) {
		if names.Group != group.Name || names.ChildLabels == nil {
			continue
		}
		if err := host.EachChild(ctx, c.Client, []schema.GroupVersionKind{host.StatefulSet}, names.Preferred().GroupKind(), func(child *host.Child, _ int) error {
			result.obstacle("the workers %s/%s are a StatefulSet: let their job finish, then delete the StatefulSet", child.Namespace, child.Name)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func kindOf[K genericregistry.Kind](definition *crd, kinds []K) (kind K, found bool) {
	i := slices.IndexFunc(kinds, func(kind K) bool { return kind.Describe().Resource().String() == definition.Name })
	if i < 0 {
		return kind, false
	}
	return kinds[i], true
}

func problemWith(definition *crd) string {
	switch conversion := definition.Spec.Conversion; {
	case definition.DeletionTimestamp != nil:
		return "is being deleted"
	case phaseOf(definition) == done:
		return "was adopted before, and its objects are stale; to adopt them again, remove its annotation " + phaseAnnotation
	case conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter:
		return "has a conversion webhook; set its spec.conversion.strategy to None"
	}
	return ""
}

func (p *Preflight) checkTypes(kind genericregistry.Kind, objects []unstructured.Unstructured) {
	named := 0
	for _, object := range objects {
		manifest, _ := object.MarshalJSON() // It was decoded from JSON, so this cannot fail.
		if errs := kind.TypeErrors(manifest); len(errs) > 0 && named < maxNamed {
			named++
			p.obstacle("%s %s/%s must be corrected or deleted: %v", object.GetKind(), object.GetNamespace(), object.GetName(), errs.ToAggregate())
		}
	}
}

// checkVersions requires consent for each version in which the kind would no longer be served.
func (p *Preflight) checkVersions(group Group, definition *crd, objects []unstructured.Unstructured, agreed []string) {
	for _, version := range group.droppedVersions(definition) {
		apiVersion, kind := group.Name+"/"+version, definition.Spec.Names.Kind
		cause, remedy := "mlplane has no such version", "rewrite the manifests"
		if foreign := group.foreignAfterAdoption(version); len(foreign) > 0 {
			cause, remedy = "it stays with "+strings.Join(foreign, ", "), "convert the manifests with `kubectl mlplane convert`"
		}
		effect := fmt.Sprintf("%s will no longer serve %ss (%s), which breaks manifests in that version and every client built on it", apiVersion, kind, cause)
		if apiVersion == kubeflowGroup+"/v1" {
			effect += ", such as the Kubeflow Training Python SDK"
		}
		if writers := writersOf(objects, apiVersion); len(writers) > 0 {
			effect += "; existing objects were written by " + someOf(writers)
		}
		if slices.Contains(agreed, apiVersion) {
			p.Dropped = append(p.Dropped, effect)
			continue
		}
		p.obstacle("%s: %s, move the clients to %s, and pass --drop-versions %s", effect, remedy, group.Versions[0], apiVersion)
	}
}

// writersOf describes the field managers that wrote objects in a version, each with its namespace.
func writersOf(objects []unstructured.Unstructured, apiVersion string) []string {
	writers := sets.New[string]()
	for _, object := range objects {
		for _, entry := range object.GetManagedFields() {
			if entry.APIVersion == apiVersion && entry.Subresource == "" {
				writers.Insert(strconv.Quote(entry.Manager) + " in " + object.GetNamespace())
			}
		}
	}
	return sets.List(writers)
}

// checkSibling reports users' objects of one of the old operator's other kinds, which mlplane does not serve.
func (p *Preflight) checkSibling(definition *crd, objects []unstructured.Unstructured) {
	var names []string
	for _, object := range objects {
		if !createdByOperator(&object) {
			names = append(names, object.GetNamespace()+"/"+object.GetName())
		}
	}
	if len(names) > 0 {
		p.obstacle("%s, which mlplane does not serve and would hide, holds %d object(s) of users (%s): once the old operator is stopped, "+
			"run `mlplane release-sagemaker --export FILE`, which changes nothing in AWS", definition.Name, len(names), someOf(names))
	}
}

func someOf(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
