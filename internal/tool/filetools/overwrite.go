package filetools

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/workspace/files"
)

// removesText reports whether the edit deletes any text, rather than only adding to it.
func (args writeArgs) removesText() bool { return !strings.Contains(args.Content, args.OldText) }

// hashFile returns the SHA-256 of the file at t, in hex.
func hashFile(t target) (string, error) {
	f, err := t.getFS().Open(t.Path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// isSafeToOverwrite reports whether t, whose content has the SHA-256 hash, is in a revision or is the model's own output.
func (k *toolset) isSafeToOverwrite(t target, hash string) bool {
	if t.isWorkDir {
		return !k.IsAttachment(t.Path)
	}
	return k.IsVersioned(t.Path, hash)
}

// needsOverwriteApproval reports whether overwriting t would lose a user's content. If so, it makes checkOverwrite accept
// that content, since the call then runs only after approval.
func (k *toolset) needsOverwriteApproval(t target) bool {
	if t.Info == nil || t.Info.Size() == 0 {
		return false
	}
	hash, err := hashFile(t)
	if err == nil && k.isSafeToOverwrite(t, hash) {
		return false
	}
	k.writeMu.Lock()
	defer k.writeMu.Unlock()
	k.disposableHashes[t.formatPath(t.Path)] = hash
	return true
}

// checkOverwrite repeats the approval check when a call runs, since t may have changed in between. It returns the condition
// under which the write loses nothing else. The caller holds k.writeMu.
func (k *toolset) checkOverwrite(t target) (files.Condition, error) {
	if t.Info == nil {
		return files.Condition{IfNoneMatch: "*"}, nil
	}
	hash, err := hashFile(t)
	if err == nil && t.Info.Size() > 0 && k.disposableHashes[t.formatPath(t.Path)] != hash && !k.isSafeToOverwrite(t, hash) {
		err = apperr.Conflict.New("%q changed just now, and no revision has its content. Read it, then repeat the call.", t.Path)
	}
	return files.Condition{IfMatch: hash}, err
}

// trackWrite lets the step's other calls overwrite t again if the write, made under condition, created t or started from
// disposable content. etag is that of the new content. The caller holds k.writeMu.
func (k *toolset) trackWrite(t target, condition files.Condition, etag string) {
	if t.Info == nil || k.disposableHashes[t.formatPath(t.Path)] == strings.Trim(condition.IfMatch, `"`) {
		k.disposableHashes[t.formatPath(t.Path)] = strings.Trim(etag, `"`)
	}
}
