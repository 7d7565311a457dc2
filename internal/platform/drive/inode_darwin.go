package drive

import (
	"io/fs"
	"syscall"
)

// getInodeStatus returns the inode number and change time, in Unix nanoseconds, if info describes a file on disk.
func getInodeStatus(info fs.FileInfo) (inode uint64, changeTime int64, ok bool) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino, stat.Ctimespec.Nano(), true
	}
	return 0, 0, false
}
