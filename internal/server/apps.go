package server

import (
	"net/http"

	"roost/internal/api/v1/apps"
	"roost/internal/lifecycle/app"
)

// openApps runs as part of openAPI, because apps call the API.
func (s *Server) openApps() (apps.Origins, error) {
	c, limits := s.settings.Apps, s.settings.Limits
	origins, err := apps.NewOrigins(c.AppsDomain, s.settings.PublicURL)
	if err != nil {
		return origins, err
	}
	s.apps = app.New(app.Config{
		DB: s.db, Volume: s.volume, Vault: s.vault,
		Agents: s.agents, Accounts: s.accounts, Sandbox: s.sandbox, Log: s.Log, Now: s.Now, LeaseOwner: s.lease.ID,
		Replicas: s.replicas, CheckAccess: s.onboarding.AuthorizeApp,
		API: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("X-Forwarded-For") // an app calls from loopback, where a trusted proxy may also be
			s.API.ServeHTTP(w, r)
		}),
		InstallTimeout: c.AppInstallTimeout, StartTimeout: c.AppStartTimeout, IdleTimeout: c.AppIdleTimeout,
		MaxRunning: c.MaxRunningApps, MaxFiles: limits.MaxRevisionFiles, MaxBytes: limits.MaxRevisionBytes,
	})
	s.closers = append(s.closers, s.apps.Close)
	apps.Register(s.API, apps.Config{
		Apps: s.apps, Agents: s.agents, Log: s.Log, Origins: origins, AllowedOrigins: s.settings.AllowedOrigins, Stopping: s.shutdownCtx,
	})
	return origins, nil
}
