package allow

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// rangesTTL is how long the cluster's address ranges are cached.
const rangesTTL = time.Minute

// fromWatchCache has the API server serve a list without reading etcd.
var fromWatchCache = metav1.ListOptions{ResourceVersion: "0"}

// ClusterNetwork recognizes the addresses of the cluster's Services, pods and nodes. They can be public addresses, as
// the Service range of GKE and the pod ranges of IPv6 clusters are.
type ClusterNetwork struct {
	Client kubernetes.Interface

	mu     sync.Mutex
	ranges []netip.Prefix
	listed time.Time
}

// Contains reports whether an address belongs to the cluster.
func (n *ClusterNetwork) Contains(ctx context.Context, address netip.Addr) (bool, error) {
	ranges, err := n.cachedRanges(ctx)
	if err != nil {
		return false, fmt.Errorf("listing the cluster's address ranges: %w", err)
	}
	if slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) }) {
		return true, nil
	}
	// Some network plugins assign pod addresses from pools that no node reports.
	options := fromWatchCache
	options.FieldSelector = "status.podIP=" + address.String()
	pods, err := n.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return false, fmt.Errorf("looking for a pod with the address %s: %w", address, err)
	}
	return len(pods.Items) > 0, nil
}

func (n *ClusterNetwork) cachedRanges(ctx context.Context) ([]netip.Prefix, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.listed) < rangesTTL {
		return n.ranges, nil
	}
	texts, err := n.serviceRanges(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := n.Client.CoreV1().Nodes().List(ctx, fromWatchCache)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		texts = append(texts, node.Spec.PodCIDRs...)
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				texts = append(texts, address.Address)
			}
		}
	}
	n.ranges, n.listed = nil, time.Now()
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			n.ranges = append(n.ranges, prefix)
		} else if address, err := netip.ParseAddr(text); err == nil {
			// An IPv6 address stands for its /64 subnet, from which EKS also assigns the addresses of pods.
			n.ranges = append(n.ranges, netip.PrefixFrom(address, min(address.BitLen(), 64)))
		}
	}
	return n.ranges, nil
}

// serviceRanges returns the ServiceCIDRs. Before Kubernetes 1.33, which has none, it returns the address of each Service.
func (n *ClusterNetwork) serviceRanges(ctx context.Context) (ranges []string, err error) {
	var cidrs *networkingv1.ServiceCIDRList
	if cidrs, err = n.Client.NetworkingV1().ServiceCIDRs().List(ctx, fromWatchCache); err == nil {
		for _, cidr := range cidrs.Items {
			ranges = append(ranges, cidr.Spec.CIDRs...)
		}
	}
	if !apierrors.IsNotFound(err) {
		return ranges, err
	}
	services, err := n.Client.CoreV1().Services(metav1.NamespaceAll).List(ctx, fromWatchCache)
	if err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		ranges = append(ranges, service.Spec.ClusterIPs...)
	}
	return ranges, nil
}
