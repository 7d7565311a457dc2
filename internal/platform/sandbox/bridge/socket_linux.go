package bridge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// Dial asks the bridge at the other end of control for a connection to its command's port.
func Dial(ctx context.Context, control *net.UnixConn) (net.Conn, error) {
	reply, remote, err := NewSocketPair()
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	defer context.AfterFunc(ctx, func() { reply.Close() })()
	if err := sendSocket(control, remote); err != nil {
		return nil, fmt.Errorf("the command has ended: %w", err)
	}
	conn, err := ReceiveSocket(reply, net.FileConn)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, fmt.Errorf("nothing listens on the command's port: %w", syscall.ECONNREFUSED)
	}
	return conn, nil
}

// NewSocketPair returns both ends of a Unix socket that can carry descriptors.
func NewSocketPair() (local *net.UnixConn, remote *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	remote = os.NewFile(uintptr(fds[1]), "bridge")
	if local, err = newUnixConn(os.NewFile(uintptr(fds[0]), "bridge")); err != nil {
		remote.Close()
	}
	return local, remote, err
}

// newUnixConn converts f, a Unix socket, and closes f.
func newUnixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

type socket interface {
	syscall.Conn
	Close() error
}

// sendSocket sends the descriptor of s over conn, and closes s.
func sendSocket(conn *net.UnixConn, s socket) error {
	defer s.Close()
	raw, err := s.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { _, _, sendErr = conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(fd)), nil) })
	return errors.Join(err, sendErr)
}

// ReceiveSocket reads a descriptor from conn. The message is untrusted, since a command can tamper with its bridge.
func ReceiveSocket[T any](conn *net.UnixConn, convert func(*os.File) (T, error)) (zero T, err error) {
	oob := make([]byte, syscall.CmsgLen(4)) // space for one descriptor; the kernel closes any others
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil {
		return zero, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(oob[:n]); len(messages) == 1 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) == 1 {
			f := os.NewFile(uintptr(fds[0]), "bridged")
			defer f.Close()
			return convert(f)
		}
	}
	return zero, errors.New("no socket was sent")
}
