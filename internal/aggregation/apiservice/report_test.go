package apiservice

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestTheReportListsTheExcludedGroups(t *testing.T) {
	r := &Registrar{Config: Config{Host: fake.NewClientBuilder().Build(), Namespace: "test"}}
	for _, want := range [][]string{{"a.example", "b.example"}, nil} {
		if err := r.publish(t.Context(), map[string]string{"v1.c.example": stateRegistered}, want); err != nil {
			t.Fatal(err)
		}
		var report corev1.ConfigMap
		if err := r.Host.Get(t.Context(), client.ObjectKey{Namespace: r.Namespace, Name: ReportName}, &report); err != nil {
			t.Fatal(err)
		}
		if got := ExcludedGroups(&report); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
