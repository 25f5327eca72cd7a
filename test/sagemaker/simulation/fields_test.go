package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// localFields direct the controller, and are not copied into a SageMaker request. Other tests cover them.
var localFields = sets.New("CommonSpec.Region", "CommonSpec.SageMakerEndpoint", "CommonSpec.DeletionPolicy", "CommonSpec.AdoptExisting",
	"HostingDeploymentSpec.Redeploy", "Model.Name", "Model.PrimaryContainer", "HostingDeploymentSpec.RetainAllVariantProperties",
	"HostingDeploymentSpec.ExcludeRetainedVariantProperties", "ProductionVariant.Autoscaling", "KeyValuePair.ValueFrom",
	"ContainerDefinition.ModelDataFrom", "HyperparameterTuningJobSpec.Stop")

// TestEveryFieldReachesSageMaker drives every example and testdata manifest to Ready, and finds each of their values in a request.
// It fails for a field that none of them sets.
func TestEveryFieldReachesSageMaker(t *testing.T) {
	arrived := sets.New[string]()
	for _, path := range manifests(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			w := newFixture(t)
			spec, sent := w.runUntilReady(w.load(path))
			compare(t, "spec", reflect.ValueOf(spec), sent, arrived)
		})
	}
	all := sets.New[string]()
	collectFields(reflect.TypeFor[v1.HostingDeploymentSpec](), all)
	collectFields(reflect.TypeFor[v1.HyperparameterTuningJobSpec](), all)
	if missed := all.Difference(arrived); missed.Len() > 0 {
		t.Errorf("no manifest sets %v", sets.List(missed))
	}
}

// manifests returns the paths of the examples and of the manifests in testdata.
func manifests(t *testing.T) (all []string) {
	for _, pattern := range []string{"testdata/*.yaml", harness.Path("artifacts/examples/tuningjob/*.yaml"), harness.Path("artifacts/examples/hostingdeployment/*.yaml")} {
		paths, err := filepath.Glob(pattern)
		harness.Check(t, err)
		all = append(all, paths...)
	}
	return all
}

type tree = map[string]any

// runUntilReady returns an object's spec, and the requests that it caused, put together in the shape of that spec.
func (w *fixture) runUntilReady(obj client.Object) (spec any, sent tree) {
	if j, ok := obj.(*job); ok {
		parent := w.job()
		parent.Name, parent.Spec.HyperParameterTuningJobName = "parent", "parent"
		if warm := j.Spec.WarmStartConfig; warm != nil {
			parent.Spec.HyperParameterTuningJobName = warm.ParentHyperParameterTuningJobs[0].HyperParameterTuningJobName
		}
		w.create(parent)
		w.run(3 * transitionTime)
		w.create(j)
		w.run(5 * transitionTime)
		w.expect(j, "True", "Completed")
		return j.Spec, w.requests("CreateHyperParameterTuningJob")[1]
	}
	d := w.createAndWaitReady(obj.(*deployment))
	// Any change of spec.redeploy causes an UpdateEndpoint call.
	w.edit(d, func() { d.Spec.Redeploy = "once" })
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")

	sent = w.requests("CreateEndpointConfig")[1]
	for name, value := range w.requests("UpdateEndpoint")[0] {
		sent[name] = value
	}
	var models []any
	for _, model := range w.requests("CreateModel") {
		if primary, ok := model["PrimaryContainer"]; ok {
			model["Containers"] = []any{primary}
		}
		models = append(models, model)
	}
	sent["Models"] = models
	for _, variants := range [][]v1.ProductionVariant{d.Spec.ProductionVariants, d.Spec.ShadowProductionVariants} {
		for i := range variants {
			variants[i].ModelName = sagemaker.MapOf(d.Status.ModelNames)[variants[i].ModelName]
		}
	}
	return d.Spec, sent
}

func (w *fixture) requests(action string) []tree {
	var bodies []tree
	for _, call := range w.aws.Calls() {
		if call.Action == action {
			var body tree
			decoder := json.NewDecoder(bytes.NewReader(call.Body))
			decoder.UseNumber()
			w.check(decoder.Decode(&body))
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func compare(t *testing.T, path string, want reflect.Value, got any, arrived sets.Set[string]) {
	if pairs, ok := want.Interface().([]v1.KeyValuePair); ok {
		arrived.Insert("KeyValuePair.Name", "KeyValuePair.Value")
		want = reflect.ValueOf(sagemaker.MapOf(pairs))
	}
	switch want.Kind() {
	case reflect.Pointer:
		compare(t, path, want.Elem(), got, arrived)
	case reflect.Slice:
		items, _ := got.([]any)
		items = slices.DeleteFunc(items, func(item any) bool { return strings.Contains(fmt.Sprint(item), v1.OwnerTag) && path == "spec.Tags" })
		if len(items) != want.Len() {
			t.Fatalf("%s arrived as %v", path, got)
		}
		for i, item := range items {
			compare(t, fmt.Sprintf("%s[%d]", path, i), want.Index(i), item, arrived)
		}
	case reflect.Struct:
		members, _ := got.(tree)
		for field, value := range want.Fields() {
			if id := want.Type().Name() + "." + field.Name; field.Anonymous {
				arrived.Insert(id)
				compare(t, path, value, got, arrived)
			} else if !value.IsZero() && !localFields.Has(id) {
				arrived.Insert(id)
				compare(t, path+"."+field.Name, value, memberNamed(members, field.Name), arrived)
			}
		}
	default:
		if fmt.Sprint(want) != fmt.Sprint(got) {
			t.Errorf("%s is %v, but arrived as %v", path, want, got)
		}
	}
}

func memberNamed(members tree, name string) any {
	for key, member := range members {
		if strings.EqualFold(key, name) {
			return member
		}
	}
	return nil
}

func collectFields(typ reflect.Type, into sets.Set[string]) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice:
		collectFields(typ.Elem(), into)
	case reflect.Struct:
		for field := range typ.Fields() {
			if id := typ.Name() + "." + field.Name; !localFields.Has(id) {
				into.Insert(id)
				collectFields(field.Type, into)
			}
		}
	default:
	}
}
