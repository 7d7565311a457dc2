//go:build !linux && !darwin

package drive

import "io/fs"

func getInodeStatus(fs.FileInfo) (inode uint64, changeTime int64, ok bool) { return 0, 0, false }
