package drive

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// readFileID returns the inode number of file with its birth time, because ext4 and XFS reuse inode numbers at once. Without
// birth times, as on NFS, it returns the file handle, which contains the inode's generation. The device number is omitted
// because it changes between mounts and hosts.
func readFileID(file *os.File) (string, error) {
	descriptor := int(file.Fd())
	var extended unix.Statx_t
	err := unix.Statx(descriptor, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &extended)
	if err == nil && extended.Mask&unix.STATX_BTIME != 0 {
		return fmt.Sprintf("%d@%d.%09d", extended.Ino, extended.Btime.Sec, extended.Btime.Nsec), nil
	}
	var fileSystem unix.Statfs_t
	// A FUSE handle changes when the kernel evicts the inode from its cache.
	if unix.Fstatfs(descriptor, &fileSystem) == nil && fileSystem.Type != unix.FUSE_SUPER_MAGIC {
		if handle, _, err := unix.NameToHandleAt(descriptor, "", unix.AT_EMPTY_PATH); err == nil {
			return fmt.Sprintf("%x", handle.Bytes()), nil
		}
	}
	var status unix.Stat_t
	err = unix.Fstat(descriptor, &status)
	return fmt.Sprint(status.Ino), err
}
