// Package storage_test runs the real binary through replication, corrupt files, backups and the runbook.
package storage_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var ctx = context.Background()

func createKfDef(t *testing.T, access *harness.Access, name string) *unstructured.Unstructured {
	t.Helper()
	return harness.Create(t, access, harness.KfDef.Example(t, "default", name))
}

// allObjects returns every object by kind and name, without resource versions.
func allObjects(t *testing.T, access *harness.Access) map[string]unstructured.Unstructured {
	t.Helper()
	all := map[string]unstructured.Unstructured{}
	for _, kind := range harness.AllKinds {
		list := kind.List()
		harness.Eventually(t, func() error { return access.Client.List(ctx, list) })
		for _, object := range list.Items {
			object.SetResourceVersion("")
			all[kind.Kind+" "+object.GetNamespace()+"/"+object.GetName()] = object
		}
	}
	return all
}

func expectObjects(t *testing.T, access *harness.Access, want map[string]unstructured.Unstructured) {
	t.Helper()
	if len(want) == 0 {
		t.Fatal("there are no objects to compare")
	}
	if difference := cmp.Diff(want, allObjects(t, access)); difference != "" {
		t.Fatalf("the objects differ:\n%s", difference)
	}
}

// metric returns the value of a series, which is given with its labels.
func metric(access *harness.Access, series string) (float64, error) {
	body, err := access.Raw("/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(body) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no series %s", series)
}

func expectMetric(access *harness.Access, series string, want float64) error {
	got, err := metric(access, series)
	if err == nil && got != want {
		return fmt.Errorf("%s is %v, want %v", series, got, want)
	}
	return err
}
