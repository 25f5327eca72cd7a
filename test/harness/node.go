package harness

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AddNode registers a ready Node with one GPU, and renews its Lease as a kubelet does until stop is called.
func AddNode(t T, host client.Client, meta metav1.ObjectMeta, kubeletPort int) (stop func()) {
	t.Helper()
	capacity := corev1.ResourceList{"pods": resource.MustParse("10"), "cpu": resource.MustParse("8"), "nvidia.com/gpu": resource.MustParse("1")}
	node := &corev1.Node{ObjectMeta: meta, Status: corev1.NodeStatus{
		Capacity: capacity, Allocatable: capacity,
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubeletPort)}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
	}}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: meta.Name},
		// If the node controller first sees a Lease without this time, it ignores every renewal.
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}
	Check(t, host.Create(context.Background(), node))
	Check(t, host.Create(context.Background(), lease))
	t.Cleanup(func() { Check(t, client.IgnoreNotFound(host.Delete(context.Background(), node))) })
	return Every(t, 5*time.Second, func(ctx context.Context) {
		renewal := fmt.Appendf(nil, `{"spec": {"renewTime": %q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		_ = host.Patch(ctx, lease, client.RawPatch(types.MergePatchType, renewal)) // The next renewal retries.
	})
}

// Every runs a function in the background until the test ends or stop is called.
func Every(t T, interval time.Duration, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { wait.UntilWithContext(ctx, run, interval) })
	t.Cleanup(func() {
		cancel()
		done.Wait()
	})
	return cancel
}
