package server

import "roost/internal/workspace/replica"

// Replicas lets a test install a replica without a share or a listing.
func (s *Server) Replicas() *replica.Service { return s.replicas }
