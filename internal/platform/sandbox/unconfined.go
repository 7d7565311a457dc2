package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"roost/internal/platform/sandbox/bridge"
)

// Unconfined commands get ports below the ephemeral ranges of Linux and macOS. A port is unbound until the command listens,
// and meanwhile the kernel could assign an ephemeral one to another socket.
const firstPort, lastPort = 20000, 32767

// prepareUnconfined prepares a command that runs on the host. It gets the same variables as in a sandbox, but the proxy and
// the mounts are not enforced.
func (s *Sandbox) prepareUnconfined(ctx context.Context, l *execution, c Command) error {
	tempDir, err := os.MkdirTemp("", "roost-command-")
	if err != nil {
		return err
	}
	l.closers = append(l.closers, func() error { return os.RemoveAll(tempDir) })
	env := s.getBaseEnvironment(getServerPath(), tempDir)
	for _, service := range s.listServices(l.startupCtx, c) {
		listener, err := bridge.Listen(ctx, 0)
		if err != nil {
			return err
		}
		env = append(env, service.getVariables("http://"+listener.Addr().String())...)
		l.workers.Go(func() { service.serveConnections(ctx, listener) })
	}
	if c.Port != 0 {
		port, err := l.reservePort()
		if err != nil {
			return err
		}
		env = append(env, "PORT="+port)
		l.dial = func(ctx context.Context) (net.Conn, error) { return bridge.DialLocal(ctx, port) }
	}
	l.cmd.Args = append(l.cmd.Args, "/bin/sh", "-c", c.Script)
	var dir string
	for _, m := range c.Mounts {
		if relativePath, ok := strings.CutPrefix(path.Clean(c.Dir)+"/", m.Target+"/"); ok {
			dir = filepath.Join(m.Dir, relativePath)
		}
	}
	l.cmd.Dir, l.cmd.Env = cmp.Or(dir, tempDir), slices.Concat(env, c.Env)
	return nil
}

// reservePort returns a free TCP port that no server on this host assigns again until l is released. The reservation is
// a UDP socket with the same port number: it does not block the command's listener, and the kernel frees it on a crash.
func (l *execution) reservePort() (_ string, err error) {
	for range 100 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		var reservation *net.UDPConn
		if reservation, err = net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err != nil {
			continue
		}
		if err = checkPortIsFree(port); err == nil {
			l.closers = append(l.closers, reservation.Close)
			return strconv.Itoa(port), nil
		}
		reservation.Close()
	}
	return "", fmt.Errorf("no free port from %d to %d: %w", firstPort, lastPort, err)
}

// checkPortIsFree binds and closes a loopback TCP socket. It holds ForkLock, because a child that is forked meanwhile
// would keep the port bound until its exec.
func checkPortIsFree(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}), syscall.Close(socket))
}
