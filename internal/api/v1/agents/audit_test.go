package agents_test

import (
	"testing"

	"roost/internal/auth/account"
	"roost/internal/tool/mcp/mcptest"
)

func TestConnectingAndDisconnectingAreAudited(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	ada := f.NewMember("team", "ada@example.com", account.Viewer)
	f.getRedirect(ada.Client, f.authorizeAtProvider(ada.Client, "ada"))
	var list struct{ Items []struct{ ID string } }
	ada.Do("GET /v1/connections", "").Expect(200).Decode(&list)
	tokens := f.provider.ListValidTokens()
	ada.Do("DELETE /v1/connections/"+list.Items[0].ID, "").Expect(204)
	for _, action := range []string{"connection.created", "connection.removed"} {
		entries := f.Do("GET /v1/ws/team/audit?actor=ada@example.com&action="+action, "").
			Expect(200, action, `"name":"notes"`, `"server":"notes"`).ExpectAbsent("hush")
		for _, token := range tokens {
			entries.ExpectAbsent(token)
		}
	}
}
