package httpx

import (
	"context"
	"errors"
	"net/http"
	"time"

	"roost/internal/auth/account"
)

var errDownloadRevoked = errors.New("download aborted: the caller lost access")

// watchAccess wraps the handler of a long-running route. When the caller loses access, it cancels the request's context,
// with the denial as its cause, and aborts a download. A stream may still write its final error.
func (a *API) watchAccess(handle handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		tracked := w.(*trackedResponse) // only mountRoute calls the result
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer a.accounts.WatchAccess(Principal(ctx), func() error { return RecheckAccess(ctx) }, func(denial error) {
			cancel(denial)
			tracked.revoked.Store(true)
			if tracked.isDownload.Load() { // unblocks a write in progress, sendfile included
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
			}
		})()

		err := handle(w, r.WithContext(ctx))
		switch denial := context.Cause(ctx); {
		case !account.IsAccessDenied(denial):
			return err
		case !tracked.started:
			return denial
		case err != nil:
			panic(http.ErrAbortHandler) // as for any reply that fails midway, but there is no failure to log
		}
		return nil
	}
}
