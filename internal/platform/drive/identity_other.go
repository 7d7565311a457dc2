//go:build !linux

package drive

import (
	"fmt"
	"os"
	"syscall"
)

// readFileID returns the inode number of file, which APFS never reuses.
func readFileID(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino), nil
}
