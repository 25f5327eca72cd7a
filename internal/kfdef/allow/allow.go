// Package allow decides which addresses and directories KfDef sources may use.
package allow

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

// List is what the administrator allows beyond public hosts. The zero value allows only those.
type List struct {
	// hosts are names, and names or addresses with a port.
	hosts    []string
	networks []netip.Prefix
	dirs     []string
	// Cluster is nil if the server runs without a Kubernetes cluster.
	Cluster *ClusterNetwork
}

// NotAllowedError is the error for a source that --source-allow does not cover.
type NotAllowedError struct {
	// Entry is what the list would need, and Why the reason that it is not allowed by default.
	Entry, Why string
}

func (r *NotAllowedError) Error() string {
	return fmt.Sprintf("%s is not allowed, as it %s; an administrator can add it to --source-allow", r.Entry, r.Why)
}

// Parse reads host names, addresses, either with a port, CIDR ranges and absolute directories.
func Parse(entries []string) (List, error) {
	var list List
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		host, port, portErr := net.SplitHostPort(entry)
		network, networkErr := netip.ParsePrefix(entry)
		address, addressErr := netip.ParseAddr(entry)
		switch {
		case filepath.IsAbs(entry):
			list.dirs = append(list.dirs, filepath.Clean(entry))
		case networkErr == nil:
			list.networks = append(list.networks, network)
		case addressErr == nil:
			list.networks = append(list.networks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		case portErr == nil && port != "" && strings.Trim(port, "0123456789") == "":
			list.hosts = append(list.hosts, net.JoinHostPort(canonical(host), port))
		case len(validation.IsDNS1123Subdomain(canonical(entry))) == 0:
			list.hosts = append(list.hosts, canonical(entry))
		default:
			return List{}, fmt.Errorf("%q is not a host, a host and port, a CIDR range or an absolute directory", entry)
		}
	}
	return list, nil
}

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// HasHost reports whether the host is listed by name, so that it may resolve to any address.
func (l List) HasHost(host, port string) bool {
	return slices.Contains(l.hosts, canonical(host)) || slices.Contains(l.hosts, net.JoinHostPort(canonical(host), port))
}

// Address checks the address that host resolved to. It must be listed, or be public and outside the cluster.
func (l List) Address(ctx context.Context, host, port string, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	inside := func(network netip.Prefix) bool { return network.Contains(address) }
	if l.HasHost(host, port) || l.HasHost(address.String(), port) || slices.ContainsFunc(l.networks, inside) {
		return nil
	}
	if !address.IsGlobalUnicast() || address.IsPrivate() || slices.ContainsFunc(notPublic, inside) {
		return &NotAllowedError{Entry: host, Why: "is not a public address"}
	}
	if l.Cluster == nil {
		return nil
	}
	inCluster, err := l.Cluster.Contains(ctx, address)
	if inCluster {
		return &NotAllowedError{Entry: host, Why: "is an address inside the cluster"}
	}
	return err
}

// notPublic has the ranges that netip counts as global, but that are internal or can wrap an internal IPv4 address.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, pod networks, Alibaba Cloud's metadata
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),        // IPv4-compatible
	netip.MustParsePrefix("64:ff9b::/32"), // NAT64
	netip.MustParsePrefix("2001::/32"),    // Teredo
	netip.MustParsePrefix("2002::/16"),    // 6to4
	netip.MustParsePrefix("fec0::/10"),
}

// Path splits a local path into a listed directory and the rest. Opening the rest through
// an os.Root of that directory keeps links from leading out of it.
func (l List) Path(path string) (dir, rest string, err error) {
	for _, dir := range l.dirs {
		if rest, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rest) {
			return dir, rest, nil
		}
	}
	return "", "", &NotAllowedError{Entry: path, Why: "is a path on the server"}
}

// CheckURI returns an error if a URI is certain to be rejected. It resolves no names.
func (l List) CheckURI(ctx context.Context, uri source.URI) error {
	if uri.Kind == source.Local {
		_, _, err := l.Path(uri.URL.Path)
		return err
	}
	host := uri.URL.Hostname()
	address, err := netip.ParseAddr(host)
	if canonical(host) == "localhost" {
		address, err = netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
	}
	if err == nil {
		return l.Address(ctx, host, source.Port(uri.URL), address)
	}
	return nil
}
