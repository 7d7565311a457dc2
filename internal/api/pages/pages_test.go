package pages_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

func TestPagePathsServeTheWebApp(t *testing.T) {
	anonymous := servertest.Start(t).Anonymous
	for _, path := range []string{"/", "/setup", "/w/acme/a/sales/files"} {
		page := anonymous.Do("GET "+path, "").Expect(200).ExpectHeader("Cache-Control", "no-cache")
		if policy := page.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'self';") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		script := regexp.MustCompile(`/assets/[^"]+\.js`).FindString(page.Body)
		anonymous.WithHeader("Accept-Encoding", "gzip").Do("GET "+script, "").Expect(200).ExpectHeader("Content-Encoding", "gzip")
	}
	anonymous.Do("GET /assets/gone.js", "").Expect(404).ExpectHeader("Cache-Control", "no-store")
	anonymous.Do("GET /v1/nothing", "").Expect(404, "not_found")
}
