//go:build slow

package storage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

const (
	registers        = 3
	operationTimeout = 3 * time.Second
)

// operation reads or writes a register, which is the field spec.version of a KfDef. Every written value is unique.
type operation struct {
	register, value string
	isWrite         bool
	// expected is set for a write that succeeds only if the register is unchanged since it had this value.
	expected *string
}

var registerModel = porcupine.Model{
	Partition: func(all []porcupine.Operation) (parts [][]porcupine.Operation) {
		for i := range registers {
			parts = append(parts, slices.DeleteFunc(slices.Clone(all), func(o porcupine.Operation) bool { return o.Input.(operation).register != registerName(i) }))
		}
		return parts
	},
	Init: func() any { return "initial" },
	Step: func(state, input, _ any) (bool, any) {
		o := input.(operation)
		if !o.isWrite {
			return state == o.value, state
		}
		return o.expected == nil || state == *o.expected, o.value
	},
}

func registerName(i int) string { return fmt.Sprint("register", i) }

func valueOf(object *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(object.Object, "spec", "version")
	return value
}

// history records what concurrent clients were told.
type history struct {
	t       *testing.T
	start   time.Time
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu sync.Mutex
	// completed have a known result. The writes in unknown may have been stored, and those in rejected must not have been.
	completed, unknown, rejected []porcupine.Operation
	// values holds every value that was seen, by register and generation, and firstSeen when that was.
	values         map[string]string
	firstSeen      map[string]int64
	writes, events int
}

// startHistory runs two clients and a watcher on each replica.
func startHistory(t *testing.T, replicas []*replica) *history {
	running, stop := context.WithCancel(ctx)
	h := &history{t: t, start: time.Now(), stop: stop, values: map[string]string{}, firstSeen: map[string]int64{}}
	t.Cleanup(h.halt)
	for i := range registers {
		object := harness.KfDef.Example(t, "default", registerName(i))
		harness.Check(t, unstructured.SetNestedField(object.Object, "initial", "spec", "version"))
		harness.Create(t, replicas[0].Access, object)
	}
	for i, r := range slices.Concat(replicas, replicas) {
		h.clients.Go(func() { h.operate(running, r.Client, i) })
	}
	for _, r := range replicas {
		h.clients.Go(func() { h.watch(running, r.Client) })
	}
	return h
}

func (h *history) now() int64 { return int64(time.Since(h.start)) }

func (h *history) halt() {
	h.stop()
	h.clients.Wait()
}

func (h *history) operate(ctx context.Context, c client.Client, id int) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	for n := 0; ctx.Err() == nil; n++ {
		name := registerName(random.IntN(registers))
		if current := h.read(ctx, c, name, random.IntN(3)); current != nil {
			h.write(ctx, c, current, fmt.Sprintf("%d.%d", id, n), random.IntN(2) == 0)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// read uses a get, a list or a paged list, since each has its own path through the server. It returns nil on failure.
func (h *history) read(ctx context.Context, c client.Client, name string, path int) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	object, list, call := harness.KfDef.Named("default", name), harness.KfDef.List(), h.now()
	var err error
	if path == 0 {
		err = c.Get(ctx, client.ObjectKeyFromObject(object), object)
	} else if err = c.List(ctx, list, client.Limit(100*(path-1))); err == nil {
		i := slices.IndexFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetName() == name })
		if i < 0 {
			h.t.Errorf("a list lacks %s", name)
			return nil
		}
		object = &list.Items[i]
	}
	if apierrors.IsNotFound(err) {
		h.t.Errorf("reading %s: %v", name, err)
	}
	if err != nil {
		return nil
	}
	h.record(&h.completed, operation{register: name, value: valueOf(object)}, call)
	h.observe(object)
	return object
}

func (h *history) write(ctx context.Context, c client.Client, current *unstructured.Unstructured, value string, conditional bool) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	o, version, generation := operation{register: current.GetName(), value: value, isWrite: true}, "", current.GetGeneration()
	if conditional {
		o.expected, version = new(valueOf(current)), fmt.Sprintf(`"metadata":{"resourceVersion":%q},`, current.GetResourceVersion())
	}
	call := h.now()
	err := c.Patch(ctx, current, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{%s"spec":{"version":%q}}`, version, value)))
	switch {
	case err == nil:
		h.record(&h.completed, o, call)
		h.observe(current)
		if conditional && current.GetGeneration() != generation+1 {
			h.t.Errorf("a conditional write took %s from generation %d to %d", o.register, generation, current.GetGeneration())
		}
	case apierrors.IsConflict(err):
		h.record(&h.rejected, o, call)
	default:
		h.record(&h.unknown, o, call)
	}
}

func (h *history) record(list *[]porcupine.Operation, o operation, call int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*list = append(*list, porcupine.Operation{Input: o, Call: call, Return: h.now()})
	if o.isWrite && list == &h.completed {
		h.writes++
	}
}

// observe checks that no generation of a register is ever seen with two values, as it would be if a write were lost.
func (h *history) observe(object *unstructured.Unstructured) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key, value := fmt.Sprint(object.GetName(), " generation ", object.GetGeneration()), valueOf(object)
	if earlier, seen := h.values[key]; !seen {
		h.values[key], h.firstSeen[value] = value, h.now()
	} else if earlier != value {
		h.t.Errorf("%s was seen with the values %s and %s", key, earlier, value)
	}
}

// watch checks that no event is skipped, repeated or reordered, also when the watch is resumed. After a 410 it lists again.
func (h *history) watch(ctx context.Context, c client.WithWatch) {
	generations, version := map[string]int64{}, ""
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if list := harness.KfDef.List(); version == "" {
			if c.List(ctx, list) != nil {
				continue
			}
			for _, object := range list.Items {
				generations[object.GetName()] = object.GetGeneration()
			}
			version = list.GetResourceVersion()
		}
		events, err := c.Watch(ctx, harness.KfDef.List(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}})
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				if apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
					version = ""
				}
				break
			}
			object := event.Object.(*unstructured.Unstructured)
			if last := generations[object.GetName()]; object.GetGeneration() != last+1 {
				h.t.Errorf("a watch of %s went from generation %d to %d", object.GetName(), last, object.GetGeneration())
			}
			generations[object.GetName()], version = object.GetGeneration(), object.GetResourceVersion()
			h.observe(object)
			h.mu.Lock()
			h.events++
			h.mu.Unlock()
		}
		events.Stop()
	}
}

// awaitProgress waits for some more acknowledged writes.
func (h *history) awaitProgress() {
	h.t.Helper()
	count := func() int {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.writes
	}
	goal := count() + 50
	harness.Eventually(h.t, func() error {
		if have := count(); have < goal {
			return fmt.Errorf("%d of %d writes", have, goal)
		}
		return nil
	})
}

// check stops the clients, reads every register from every replica, and checks that the history is linearizable.
func (h *history) check(replicas []*replica) {
	h.t.Helper()
	h.halt()
	for _, r := range replicas {
		for i := range registers {
			if h.read(ctx, r.Client, registerName(i), 0) == nil {
				h.t.Errorf("the last read from %s failed", r.peerURL)
			}
		}
	}
	operations := slices.Clone(h.completed)
	// A write without a response took effect before its value was first seen. One that was never seen constrains nothing.
	for _, o := range h.unknown {
		if seenAt, seen := h.firstSeen[o.Input.(operation).value]; seen {
			o.Return = seenAt
			operations = append(operations, o)
		}
	}
	for _, o := range h.rejected {
		if _, seen := h.firstSeen[o.Input.(operation).value]; seen {
			h.t.Errorf("%+v was rejected, but stored", o.Input)
		}
	}
	if result := porcupine.CheckOperationsTimeout(registerModel, operations, time.Minute); result != porcupine.Ok {
		h.t.Errorf("the linearizability check returned %s", result)
	}
	if h.events < h.writes || len(h.rejected) == 0 {
		h.t.Errorf("the workload was too weak: %d watch events for %d writes, and %d conflicts", h.events, h.writes, len(h.rejected))
	}
	h.t.Logf("%d operations, of which %d acknowledged writes; %d conflicts; %d writes without a response, of which %d were stored; %d watch events",
		len(h.completed), h.writes, len(h.rejected), len(h.unknown), len(operations)-len(h.completed), h.events)
}
