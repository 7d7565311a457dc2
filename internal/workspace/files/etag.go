package files

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/cache"
	"roost/internal/platform/drive"
)

// ComputeETag returns the quoted entity tag of a file with this content.
func ComputeETag(content []byte) string {
	h := sha256.New()
	h.Write(content)
	return formatETag(h)
}

func formatETag(h hash.Hash) string { return fmt.Sprintf(`"%x"`, h.Sum(nil)) }

// etagsByFingerprint avoids hashing a large file for each range request.
var etagsByFingerprint = cache.New(16<<10, func(_ int64, etag string) int { return len(etag) })

// computeFileETag hashes f. It caches the result only for a large file that is old enough for any further edit to get a
// different timestamp.
func computeFileETag(f fs.File, info fs.FileInfo) (string, error) {
	const minCachedBytes, minCachedAge = 8 << 20, 2 * time.Second
	changeTime, hasChangeTime := drive.ChangeTime(info)
	isCacheable := info.Size() >= minCachedBytes && hasChangeTime && time.Since(changeTime) > minCachedAge
	if isCacheable {
		if etag, ok := etagsByFingerprint.GetIfPresent(drive.Fingerprint(info)); ok {
			return etag, nil
		}
	}
	h := sha256.New()
	if _, err := io.Copy(h, io.NewSectionReader(f.(io.ReaderAt), 0, info.Size())); err != nil {
		return "", err
	}
	if isCacheable {
		etagsByFingerprint.Set(drive.Fingerprint(info), formatETag(h))
	}
	return formatETag(h), nil
}

// Condition holds the values of the If-Match and If-None-Match headers. An empty value is ignored.
type Condition struct{ IfMatch, IfNoneMatch string }

func (s *Service) checkCondition(d drive.Dir, p Location, c Condition) error {
	if c == (Condition{}) {
		return nil
	}
	etag := "" // empty unless p is a regular file
	if p.RequireFile() == nil {
		f, err := s.openFile(d, p)
		if err != nil {
			return err
		}
		defer f.Close()
		etag = f.ETag
	}
	return c.Check(p.Path, p.Info != nil, etag)
}

// Check returns an apperr.PreconditionFailed unless c holds for the path name.
func (c Condition) Check(name string, exists bool, etag string) error {
	switch {
	case c.IfMatch != "" && !exists:
		return apperr.PreconditionFailed.New("%q does not exist, so If-Match does not hold.", name)
	case c.IfMatch != "" && !matchesETag(c.IfMatch, etag):
		return apperr.PreconditionFailed.New("%q has changed since it was read (If-Match). Read it again.", name)
	case exists && matchesETag(strings.ReplaceAll(c.IfNoneMatch, "W/", ""), etag):
		return apperr.PreconditionFailed.New("%q already exists (If-None-Match).", name)
	}
	return nil
}

// matchesETag reports whether header lists etag. It accepts unquoted tags, since shells often strip the quotes.
func matchesETag(header, etag string) bool {
	for tag := range strings.SplitSeq(header, ",") {
		if tag = strings.TrimSpace(tag); tag == "*" || etag != "" && strings.Trim(tag, `"`) == strings.Trim(etag, `"`) {
			return true
		}
	}
	return false
}
