package outbound

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/platform/apperr"
)

// The policy is a pure function: nothing here connects to these addresses.
func TestPolicyAllowsOnlyPublicAndListedAddresses(t *testing.T) {
	for _, c := range []struct {
		allow, target, addresses string
		expected                 bool
	}{
		{"", "x:80", `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
			100.64.0.1 100.127.255.255 168.63.129.16 192.0.0.192 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1
			::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1%eth0 64:ff9b:1::1 2002:7f00:1:: 2002:7f00:1::%eth0
			2001::1 2001:db8::1`, false},
		{"", "x:80", "1.1.1.1 172.32.0.1 100.128.0.1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2606:4700::1 2001:4860::1", true},
		{"10.1.0.0/16, fd00::/8", "x:80", "10.1.2.3 ::ffff:10.1.2.3 fd00::1", true},
		{"10.1.0.0/16", "x:80", "10.2.0.1 127.0.0.1", false},
		{"CRM.internal:80,", "crm.internal.:80", "10.0.0.1", true},
		{"crm.internal:80", "other.internal:80", "10.0.0.1", false},
		{"crm.internal:81,10.0.0.1:81", "crm.internal:80", "10.0.0.1", false},
		{"127.0.0.1:80,[0::1]:80", "localhost:80", "127.0.0.1 ::1 ::ffff:127.0.0.1", true},
	} {
		r, err := parsePolicy(strings.Split(c.allow, ","))
		if err != nil {
			t.Fatal(err)
		}
		for address := range strings.FieldsSeq(c.addresses) {
			if actual := r.isAllowed(c.target, netip.AddrPortFrom(netip.MustParseAddr(address), 80)); actual != c.expected {
				t.Errorf("allowing %q, %s at %s: %v", c.allow, c.target, address, actual)
			}
		}
	}
}

func TestNewRejectsInvalidAllowlistEntries(t *testing.T) {
	for _, entry := range []string{"host", "10.0.0.1", ":80", "host:0", "host:http", "http://host:80", "*.x:80", "10.0.0.0/33"} {
		if _, err := New([]string{entry}); err == nil || !strings.Contains(err.Error(), "ROOST_ALLOW_HOSTS") {
			t.Errorf("%q: %v", entry, err)
		}
	}
}

func TestClientChecksEveryHop(t *testing.T) {
	var reached atomic.Bool
	blocked := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer blocked.Close()
	allowed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("Referer %q was sent", r.Referer())
		}
		if location := map[string]string{"/out": blocked.URL, "/in": "/", "/loop": "/loop"}[r.URL.Path]; location != "" {
			http.Redirect(w, r, location, http.StatusFound)
		}
	}))
	defer allowed.Close()
	client, err := New([]string{allowed.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	for url, expected := range map[string]string{
		allowed.URL + "/in":   "",
		allowed.URL + "/out":  "ROOST_ALLOW_HOSTS",
		allowed.URL + "/loop": "More than 10 redirects",
		blocked.URL:           "ROOST_ALLOW_HOSTS",
		strings.Replace(blocked.URL, "127.0.0.1", "[::ffff:127.0.0.1]", 1): "ROOST_ALLOW_HOSTS",
		strings.Replace(allowed.URL, "http", "ftp", 1):                     "Only http and https",
	} {
		resp, err := client.Get(url + "?key=SECRET")
		if err == nil {
			resp.Body.Close()
			if expected != "" {
				t.Errorf("%s was fetched", url)
			}
		} else if actual := DescribeError(err); expected == "" || apperr.KindOf(err) == "" || !strings.Contains(actual, expected) ||
			strings.Contains(actual, "SECRET") {
			t.Errorf("%s: %s; expected %q", url, actual, expected)
		}
	}
	if reached.Load() {
		t.Error("the server that is not allowed got a request")
	}
}

// This inspects the transport, because net/http never proxies loopback, the only address that a test may request.
func TestProxyVariablesAreIgnored(t *testing.T) {
	client, _ := New(nil)
	if client.Transport.(httpOnlyTransport).Proxy != nil {
		t.Error("a proxy would resolve names unchecked")
	}
}
