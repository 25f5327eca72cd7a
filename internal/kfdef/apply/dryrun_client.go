package apply

import (
	"context"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	noteUnchecked = "the cluster cannot check it before the earlier changes are made, so it is shown as rendered"
	noteTakeover  = "it is taken over from an earlier installer, and loses that installer's fields that are not rendered"
)

// dryRunAPI is a dry run's client for one resource. Each of its writes is sent as a dry run.
type dryRunAPI struct {
	*DryRun
	resource  schema.GroupVersionResource
	namespace string
}

func (d dryRunAPI) state(name string) *state {
	return d.stateOf(location{d.resource.GroupResource(), d.namespace, name})
}

func (d dryRunAPI) Get(ctx context.Context, name string, options metav1.GetOptions, _ ...string) (live *unstructured.Unstructured, err error) {
	s := d.state(name)
	if s.deletion != nil {
		return nil, apierrors.NewNotFound(d.resource.GroupResource(), name)
	}
	if s.live, err = d.reader.objects(d.resource, d.namespace).Get(ctx, name, options); err == nil {
		s.resourceVersion = s.live.GetResourceVersion()
	}
	return s.live, err
}

func (d dryRunAPI) Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	options.DryRun = dryRun
	return d.writer.objects(d.resource, d.namespace).Create(ctx, object, options)
}

// Apply sends a dry run. For a real write, it reuses the result of the preceding dry run, if there was one.
func (d dryRunAPI) Apply(ctx context.Context, name string, desired *unstructured.Unstructured, options metav1.ApplyOptions, _ ...string) (*unstructured.Unstructured, error) {
	s, isWrite := d.state(name), len(options.DryRun) == 0
	if !isWrite || s.outcome == nil {
		outcome, err := d.try(ctx, s, desired, options)
		if err != nil {
			return nil, err
		}
		if s.outcome = outcome; !isWrite && s.live != nil && sameContent(s.live, outcome) {
			s.live, s.outcome = nil, nil
		}
		if !isWrite {
			return outcome, nil
		}
	}
	return s.outcome, d.recordApply(s)
}

func (d dryRunAPI) try(ctx context.Context, s *state, desired *unstructured.Unstructured, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	if s.deletion != nil {
		return d.tryReplacement(ctx, s, desired), nil
	}
	options.DryRun = dryRun
	outcome, err := d.writer.objects(d.resource, d.namespace).Apply(ctx, desired.GetName(), desired, options)
	// unblocked has the objects that conflict with an old one which the plan prunes first.
	if err != nil && (s.live == nil && d.needsPlannedObject(err) || d.unblocked.Has(keyOf(referenceTo(desired)))) {
		return s.unchecked(desired), nil
	}
	return outcome, err
}

// tryReplacement gets the defaults of an object that would be recreated. It uses a generated name, because the old object still exists.
func (d dryRunAPI) tryReplacement(ctx context.Context, s *state, desired *unstructured.Unstructured) *unstructured.Unstructured {
	renamed := desired.DeepCopy()
	renamed.SetName("")
	renamed.SetGenerateName("plan-")
	outcome, err := d.Create(ctx, renamed, metav1.CreateOptions{})
	if err != nil {
		return s.unchecked(desired)
	}
	outcome.SetName(desired.GetName())
	outcome.SetGenerateName(desired.GetGenerateName())
	return outcome
}

func (s *state) unchecked(desired *unstructured.Unstructured) *unstructured.Unstructured {
	outcome := desired.DeepCopy()
	outcome.SetUID(uuid.NewUUID())
	s.notes = []string{noteUnchecked}
	return outcome
}

// missing matches how admission names an absent Namespace, ServiceAccount, role or class.
var missing = regexp.MustCompile(`"([^"]+)" not found|with name (\S+) was found`)

// needsPlannedObject reports whether the cluster rejected an object only because another one, which the plan creates first, is missing.
func (d dryRunAPI) needsPlannedObject(err error) bool {
	if names := missing.FindStringSubmatch(err.Error()); names != nil && d.created.Has(names[1]+names[2]) {
		return true
	}
	return apierrors.IsNotFound(err) && slices.ContainsFunc(d.definitions, func(defined *definition) bool {
		return defined.kind.Group == d.resource.Group && defined.plural == d.resource.Resource
	})
}

func (d dryRunAPI) recordApply(s *state) error {
	step := s.deletion
	switch {
	case step != nil:
		step.Action = kfdefv1.ChangeRecreate
	case s.live != nil:
		step = d.addStep(kfdefv1.ChangeUpdate, s.outcome)
		step.Before = s.live
	default:
		step = d.addStep(kfdefv1.ChangeCreate, s.outcome)
		d.created.Insert(step.Name)
	}
	step.After, step.Notes, s.resourceVersion = s.outcome, s.notes, s.outcome.GetResourceVersion()
	if s.outcome.GroupVersionKind().GroupKind() != crdKind {
		return nil
	}
	content, err := s.outcome.MarshalJSON()
	if err != nil {
		return err
	}
	defined, err := parseDefinition(content)
	if err == nil {
		d.definitions = append(d.definitions, defined)
	}
	return err
}

// Patch records an update in the plan. A JSON patch changes only the field managers, so it becomes a note on the Apply that follows it.
func (d dryRunAPI) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	live, err := d.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	isWrite := len(options.DryRun) == 0
	options.DryRun = dryRun
	outcome, err := d.writer.objects(d.resource, d.namespace).Patch(ctx, name, kind, patch, options)
	switch {
	case err != nil || !isWrite:
	case kind == types.JSONPatchType:
		d.state(name).notes = []string{noteTakeover}
	case !sameContent(live, outcome):
		step := d.addStep(kfdefv1.ChangeUpdate, outcome)
		step.Before, step.After = live, outcome
	}
	return outcome, err
}

// Delete records a prune in the plan. If the object is then applied again, the step becomes a recreate.
func (d dryRunAPI) Delete(ctx context.Context, name string, options metav1.DeleteOptions, _ ...string) error {
	options.DryRun = dryRun
	if err := d.writer.objects(d.resource, d.namespace).Delete(ctx, name, options); err != nil {
		return err
	}
	s := d.state(name)
	s.deletion = d.addStep(kfdefv1.ChangePrune, s.live)
	s.deletion.Before, s.live = s.live, nil
	return nil
}
