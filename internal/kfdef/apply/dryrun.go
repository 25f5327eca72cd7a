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
	noteUnchecked = "the cluster cannot check it before what it needs is created, so it is shown as rendered"
	noteTakeover  = "it is taken over from an earlier installer, and loses those of that one's fields that are not rendered"
)

// dryAPI is a rehearsal's client for one resource. Each of its writes is sent as a dry run.
type dryAPI struct {
	*Rehearsal
	resource  schema.GroupVersionResource
	namespace string
}

func (d dryAPI) state(name string) *state {
	return d.stateOf(location{d.resource.GroupResource(), d.namespace, name})
}

func (d dryAPI) Get(ctx context.Context, name string, options metav1.GetOptions, _ ...string) (live *unstructured.Unstructured, err error) {
	s := d.state(name)
	if s.deletion != nil {
		return nil, apierrors.NewNotFound(d.resource.GroupResource(), name)
	}
	if s.live, err = d.reader.objects(d.resource, d.namespace).Get(ctx, name, options); err == nil {
		s.resourceVersion = s.live.GetResourceVersion()
	}
	return s.live, err
}

func (d dryAPI) Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	options.DryRun = dryRun
	return d.writer.objects(d.resource, d.namespace).Create(ctx, object, options)
}

// Apply answers a write with the outcome of the dry run that a pass makes first.
func (d dryAPI) Apply(ctx context.Context, name string, desired *unstructured.Unstructured, options metav1.ApplyOptions, _ ...string) (*unstructured.Unstructured, error) {
	s, isWrite := d.state(name), len(options.DryRun) == 0
	if !isWrite || s.tried == nil {
		outcome, err := d.try(ctx, s, desired, options)
		if err != nil {
			return nil, err
		}
		if s.tried = outcome; !isWrite && s.live != nil && sameContent(s.live, outcome) {
			s.live, s.tried = nil, nil
		}
		if !isWrite {
			return outcome, nil
		}
	}
	return s.tried, d.noteApply(s)
}

func (d dryAPI) try(ctx context.Context, s *state, desired *unstructured.Unstructured, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	if s.deletion != nil {
		return d.tryAnew(ctx, s, desired), nil
	}
	options.DryRun = dryRun
	outcome, err := d.writer.objects(d.resource, d.namespace).Apply(ctx, desired.GetName(), desired, options)
	if err != nil && s.live == nil && d.missesWhatIsPlanned(err) {
		return s.unchecked(desired), nil
	}
	return outcome, err
}

// tryAnew gets the defaults of an object that would be recreated. Its name is still taken, so it borrows another.
func (d dryAPI) tryAnew(ctx context.Context, s *state, desired *unstructured.Unstructured) *unstructured.Unstructured {
	namesake := desired.DeepCopy()
	namesake.SetName("")
	namesake.SetGenerateName("plan-")
	outcome, err := d.Create(ctx, namesake, metav1.CreateOptions{})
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

// missesWhatIsPlanned reports whether the cluster turned an object down only for the lack of one that would be there by then.
func (d dryAPI) missesWhatIsPlanned(err error) bool {
	if names := missing.FindStringSubmatch(err.Error()); names != nil && d.created.Has(names[1]+names[2]) {
		return true
	}
	return apierrors.IsNotFound(err) && slices.ContainsFunc(d.definitions, func(defined *definition) bool {
		return defined.kind.Group == d.resource.Group && defined.plural == d.resource.Resource
	})
}

func (d dryAPI) noteApply(s *state) error {
	step := s.deletion
	switch {
	case step != nil:
		step.Action = kfdefv1.ChangeRecreate
	case s.live != nil:
		step = d.note(kfdefv1.ChangeUpdate, s.tried)
		step.Before = s.live
	default:
		step = d.note(kfdefv1.ChangeCreate, s.tried)
		d.created.Insert(step.Name)
	}
	step.After, step.Notes, s.resourceVersion = s.tried, s.notes, s.tried.GetResourceVersion()
	if s.tried.GroupVersionKind().GroupKind() != crdKind {
		return nil
	}
	content, err := s.tried.MarshalJSON()
	if err != nil {
		return err
	}
	defined, err := parseDefinition(content)
	if err == nil {
		d.definitions = append(d.definitions, defined)
	}
	return err
}

// Patch is a step of its own, unless it changes only who manages the fields: an Apply then follows.
func (d dryAPI) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	live, err := d.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	options.DryRun = dryRun
	outcome, err := d.writer.objects(d.resource, d.namespace).Patch(ctx, name, kind, patch, options)
	switch {
	case err != nil:
	case sameContent(live, outcome):
		d.state(name).notes = []string{noteTakeover}
	default:
		step := d.note(kfdefv1.ChangeUpdate, outcome)
		step.Before, step.After = live, outcome
	}
	return outcome, err
}

// Delete counts as a prune, until the object is applied again.
func (d dryAPI) Delete(ctx context.Context, name string, options metav1.DeleteOptions, _ ...string) error {
	options.DryRun = dryRun
	if err := d.writer.objects(d.resource, d.namespace).Delete(ctx, name, options); err != nil {
		return err
	}
	s := d.state(name)
	s.deletion = d.note(kfdefv1.ChangePrune, s.live)
	s.deletion.Before, s.live = s.live, nil
	return nil
}
