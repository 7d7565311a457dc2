package files

import (
	"strings"
	"testing"
)

func FuzzCondition(f *testing.F) {
	etag := ComputeETag([]byte("content"))
	f.Add(`W/"a", "b"`)
	f.Add(" " + strings.Trim(etag, `"`) + ",")
	f.Fuzz(func(t *testing.T, header string) {
		containsETag := strings.Contains(header, "*") || strings.Contains(header, strings.Trim(etag, `"`))
		if header != "" && !containsETag && (Condition{IfMatch: header}).Check("a", true, etag) == nil {
			t.Errorf("If-Match %q matched, expected a mismatch", header)
		}
		header += ", " + etag
		if (Condition{IfMatch: header}).Check("a", true, etag) != nil || (Condition{IfNoneMatch: header}).Check("a", true, etag) == nil {
			t.Errorf("expected the last tag of %q to match", header)
		}
	})
}
