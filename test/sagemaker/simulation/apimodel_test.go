package simulation

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
	"github.com/mlplane/mlplane/test/harness"
)

// shape is a type in AWS's API model.
type shape struct {
	Min, Max *float64
	Enum     []string
	Member   member
	Members  map[string]member
}

type member struct{ Shape, Documentation string }

// apiModel reads SageMaker's model from the botocore that is installed with moto.
func apiModel(t *testing.T) map[string]shape {
	python := filepath.Join(filepath.Dir(harness.Tool(t, "moto_server")), "python3")
	botocore, err := exec.Command(python, "-c", "import botocore; print(botocore.__path__[0], end='')").Output()
	harness.Check(t, err)
	file, err := os.Open(filepath.Join(string(botocore), "data", "sagemaker", "2017-07-24", "service-2.json.gz"))
	harness.Check(t, err)
	defer file.Close()
	reader, err := gzip.NewReader(file)
	harness.Check(t, err)
	var model struct{ Shapes map[string]shape }
	harness.Check(t, json.NewDecoder(reader).Decode(&model))
	return model.Shapes
}

// narrowerLimits are the fields for which validation rejects a value that the model's limits allow, with the reason.
var narrowerLimits = map[string]string{
	"CapacitySize.value":                      "the model's documentation gives ranges in percent",
	"ServerlessConfig.provisionedConcurrency": "it is at most maxConcurrency",
	"StoppingCondition.maxWaitTimeInSeconds":  "it is at least maxRuntimeInSeconds",
	"InstanceConfig.instanceCount":            "0 is for instance groups, which the spec does not have",
	"ResourceConfig.instanceCount":            "the same",
	"TuningResourceConfig.instanceCount":      "the same",
}

// limitChecker sets each value of a manifest to the model's limits, and just beyond them.
type limitChecker struct {
	t        *testing.T
	shapes   map[string]shape
	validate func() field.ErrorList
	checked  sets.Set[string]
}

func (c *limitChecker) walk(path, id string, value reflect.Value, s shape) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Struct:
		for f, child := range value.Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			for key, m := range s.Members {
				if strings.EqualFold(key, name) && !child.IsZero() {
					c.walk(path+"."+name, value.Type().Name()+"."+name, child, c.shapes[m.Shape])
				}
			}
		}
	case reflect.Slice:
		if s.Max != nil {
			tooMany := value
			for tooMany.Len() <= int(*s.Max) {
				tooMany = reflect.AppendSlice(tooMany.Slice3(0, tooMany.Len(), tooMany.Len()), value.Slice(0, 1))
			}
			c.try(path, id, value, tooMany.Interface(), false)
		}
		for i := range value.Len() {
			c.walk(fmt.Sprintf("%s[%d]", path, i), id+"[]", value.Index(i), c.shapes[s.Member.Shape])
		}
	case reflect.Int32, reflect.Int64:
		for limit, outwards := range map[*float64]int64{s.Min: -1, s.Max: 1} {
			if limit != nil {
				c.try(path, id, value, int64(*limit), true)
				c.try(path, id, value, int64(*limit)+outwards, false)
			}
		}
	case reflect.String:
		for _, allowed := range s.Enum {
			c.try(path, id, value, allowed, true)
		}
		if text := value.String(); s.Max != nil {
			c.try(path, id, value, text+strings.Repeat("a", int(*s.Max)+1-len(text)), false)
		}
	}
}

// crossField matches the errors that come from another field's value.
var crossField = regexp.MustCompile(`Forbidden|Duplicate value|S3Prefix must`)

func (c *limitChecker) try(path, id string, target reflect.Value, value any, valid bool) {
	original := reflect.ValueOf(target.Interface())
	target.Set(reflect.ValueOf(value).Convert(target.Type()))
	defer target.Set(original)
	c.checked.Insert(id)
	errs := slices.DeleteFunc(c.validate(), func(err *field.Error) bool {
		return !strings.HasPrefix(path, err.Field) || valid && crossField.MatchString(err.Error())
	})
	if valid && len(errs) > 0 && narrowerLimits[id] == "" || !valid && len(errs) == 0 {
		c.t.Errorf("%s: the model allows %.40s: %t, but validation gives %v", id, fmt.Sprint(value), valid, errs)
	}
}

func TestValidationHasTheLimitsOfTheAPIModel(t *testing.T) {
	c := &limitChecker{t: t, shapes: apiModel(t), checked: sets.New[string]()}
	for _, path := range manifests(t) {
		switch obj := (&fixture{t: t}).load(path).(type) {
		case *job:
			c.validate = func() field.ErrorList { return validation.ValidateTuningJob(obj).Errors }
			c.walk("spec", "", reflect.ValueOf(&obj.Spec), c.shapes["CreateHyperParameterTuningJobRequest"])
		case *deployment:
			c.validate = func() field.ErrorList { return validation.ValidateHostingDeployment(obj).Errors }
			c.walk("spec", "", reflect.ValueOf(&obj.Spec), c.shapes["CreateEndpointConfigInput"])
			c.walk("spec", "", reflect.ValueOf(&obj.Spec), c.shapes["UpdateEndpointInput"])
			for i := range obj.Spec.Models {
				c.walk(fmt.Sprintf("spec.models[%d]", i), "", reflect.ValueOf(&obj.Spec.Models[i]), c.shapes["CreateModelInput"])
			}
		}
	}
	if t.Logf("checked %d fields", c.checked.Len()); c.checked.Len() < 100 {
		t.Error("too few fields were found in the model")
	}
}

// The model states defaults in prose. The emulator must apply each, and writing it out must cause no rollout.
func TestDefaultsAreThoseOfTheAPIModel(t *testing.T) {
	shapes := apiModel(t)
	for _, c := range []struct {
		shape, member, phrase string
		set                   func(spec *v1.HostingDeploymentSpec, writtenOut bool)
		applied               func(*fixture) bool
	}{
		{"DataCaptureConfig", "EnableCapture", "defaults to enabled",
			func(s *v1.HostingDeploymentSpec, out bool) { s.DataCaptureConfig.EnableCapture = valueIf(out, true) },
			func(w *fixture) bool { return *w.aws.Resources().Endpoints[0].DataCaptureConfig.EnableCapture }},
		{"ProductionVariant", "InitialVariantWeight", "defaults to 1.0",
			func(s *v1.HostingDeploymentSpec, out bool) {
				s.ProductionVariants[0].InitialVariantWeight = valueIf(out, int64(1))
			},
			func(w *fixture) bool { return *w.aws.Resources().Endpoints[0].ProductionVariants[0].CurrentWeight == 1 }},
	} {
		t.Run(c.member, func(t *testing.T) {
			harness.Contains(t, shapes[c.shape].Members[c.member].Documentation, c.phrase)
			w := newFixture(t)
			d := w.deployment("shadow")
			c.set(&d.Spec, false)
			w.createAndWaitReady(d)
			equal(w, c.applied(w), true)
			w.edit(d, func() { c.set(&d.Spec, true) })
			equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
			w.expect(d, "True", "InService")
		})
	}
}

func valueIf[V any](present bool, value V) *V {
	if !present {
		return nil
	}
	return &value
}
