package outbound

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
)

type addressPolicy struct {
	hosts  []string // in canonical form
	ranges []netip.Prefix
}

func parsePolicy(allow []string) (addressPolicy, error) {
	var r addressPolicy
	for _, entry := range allow {
		entry = strings.TrimSpace(entry)
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			r.ranges = append(r.ranges, prefix)
		} else if host := canonicalizeHostPort(entry); host != "" {
			r.hosts = append(r.hosts, host)
		} else if entry != "" {
			return addressPolicy{}, apperr.Invalid.New(
				"ROOST_ALLOW_HOSTS entry %q must be a host:port such as crm.internal:8080, or a range such as 10.0.0.0/8.", entry)
		}
	}
	return r, nil
}

// canonicalizeHostPort returns the canonical form of hostPort, or "" if it is invalid.
func canonicalizeHostPort(hostPort string) string {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil || host == "" || strings.ContainsAny(host, "/@* ") {
		return ""
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return ""
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.Unmap().String()
	}
	return net.JoinHostPort(strings.TrimSuffix(strings.ToLower(host), "."), strconv.FormatUint(port, 10))
}

// isAllowed reports whether target, the host:port of a URL, may be reached at the address it resolved to.
func (r addressPolicy) isAllowed(target string, resolved netip.AddrPort) bool {
	addr := resolved.Addr().Unmap().WithZone("")
	return isPublic(addr) || isInRanges(r.ranges, addr) ||
		slices.Contains(r.hosts, canonicalizeHostPort(target)) || slices.Contains(r.hosts, canonicalizeHostPort(resolved.String()))
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	// specialRanges holds the special-purpose ranges that netip has no predicate for.
	specialRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent, which looks public
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// isPublic reports whether an unmapped address without a zone belongs to the public internet.
func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) { // NAT64 reaches all of IPv4, so check the embedded address
		bytes := addr.As16()
		addr = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	if addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !isInRanges(specialRanges, addr)
}

func isInRanges(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// LookupFunc has the signature of net.Resolver.LookupNetIP.
type LookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// IsPrivateHost reports whether host is known to be unreachable from the internet: by its name, or because it has only
// non-public addresses. A nil lookup is the default resolver's.
func IsPrivateHost(ctx context.Context, lookup LookupFunc, host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return !isPublic(addr.Unmap())
	}
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	if len(labels) == 1 || slices.Contains([]string{"localhost", "local", "internal", "lan", "corp", "home", "arpa"}, labels[len(labels)-1]) {
		return true
	}
	if lookup == nil {
		lookup = net.DefaultResolver.LookupNetIP
	}
	addrs, err := lookup(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return isPublic(addr.Unmap()) })
}
