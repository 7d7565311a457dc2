package drive

import (
	"encoding/binary"
	"io/fs"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Fingerprint returns a hash of the metadata in info that changes whenever the file's content may have. It includes the
// inode number and the change time, which tar, unzip and cp -p cannot preserve. It is stable across restarts and renames
// of a parent directory. Two writes within one tick of the file system's clock can have the same fingerprint, so a caller
// that caches content compares ChangeTime with the time of its read.
func Fingerprint(info fs.FileInfo) int64 {
	inode, changeTime, _ := getInodeStatus(info)
	var buffer [40]byte
	for i, field := range [...]int64{info.Size(), info.ModTime().UnixNano(), int64(info.Mode()), int64(inode), changeTime} {
		binary.LittleEndian.PutUint64(buffer[8*i:], uint64(field))
	}
	return int64(xxhash.Sum64(buffer[:]))
}

// ChangeTime returns the time of the last change to the file's inode. If info has none, it returns the modification time
// and false.
func ChangeTime(info fs.FileInfo) (time.Time, bool) {
	if _, changeTime, ok := getInodeStatus(info); ok {
		return time.Unix(0, changeTime), true
	}
	return info.ModTime(), false
}
