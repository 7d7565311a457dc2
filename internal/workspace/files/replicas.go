package files

import (
	"context"
	"slices"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// Replicas are installed and removed under the drive's lock, so these checks stay valid while the caller holds it.

func (s *Service) checkWritable(ctx context.Context, ws account.Workspace, names ...string) error {
	return s.Agents.CheckWritable(ctx, s.DB, ws, names...)
}

// checkTreeWritable is checkWritable for directories, which also must not contain a replica's mount path.
func (s *Service) checkTreeWritable(ctx context.Context, ws account.Workspace, names ...string) error {
	mounts, err := s.Agents.ListMounts(ctx, s.DB, ws)
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		if slices.ContainsFunc(names, func(name string) bool { return drive.IsWithin(mount, name) }) {
			return apperr.Conflict.New("There is a replica at %q. Detach or remove it first.", mount)
		}
	}
	return s.checkWritable(ctx, ws, names...)
}

// checkMovable allows moving a replica only in its entirety, and only to a path where it could be installed.
func (s *Service) checkMovable(ctx context.Context, ws account.Workspace, from, to string) error {
	mounts, err := s.Agents.ListMounts(ctx, s.DB, ws)
	if err == nil && !slices.Contains(mounts, from) {
		err = s.checkWritable(ctx, ws, from)
	}
	for _, mount := range mounts {
		if err == nil && drive.IsWithin(mount, from) {
			err = s.Agents.CheckMountable(ctx, s.DB, ws, to+mount[len(from):])
		}
	}
	if err != nil {
		return err
	}
	return s.checkTreeWritable(ctx, ws, to)
}
