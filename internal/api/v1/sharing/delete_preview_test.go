package sharing_test

import (
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestDeletePreviewListsWhatADeleteAffects(t *testing.T) {
	f := newShareFixture(t)
	const preview = "GET " + workspacePath + "/delete-preview?path="
	const emptyPreview = `{"agents":[],"localDirectories":[],"shares":[],"listings":[]}`
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/emea","slug":"emea","name":"Europe"}`).Expect(201)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/old","slug":"old"}`).Expect(201)
	f.Do("DELETE "+workspacePath+"/agents/old", "").Expect(200)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desktop","slug":"desktop"}`).Expect(201)
	f.WriteOnDisk("team", "desk/emea/.agents/local/memories/answers.md", "We sell in euros.")
	ada := f.newRecipient("ada")
	ada.acceptShare(f.createShare("desk", ada.email), "desk")
	f.createShare("desk/emea", "pending@example.com")
	f.Do("DELETE "+workspacePath+"/shares/"+f.createShare("desk", "revoked@example.com"), "").Expect(200)
	var published struct {
		Listing struct {
			ID string `json:"_id"`
		}
	}
	f.Do("POST "+workspacePath+"/listings", `{"agentSlug":"emea"}`).Expect(201).Decode(&published)
	ada.Do("POST "+ada.ws+"/marketplace/subscriptions", servertest.JSON(object{"listingId": published.Listing.ID})).Expect(201)

	const localDirectories = `"localDirectories":["desk/emea/.agents/local"]`
	f.Do(preview+"desk", "").Expect(200, localDirectories,
		`{"path":"desk/emea","label":"Europe","registered":true},{"path":"desk/old","label":"old","registered":false}]`,
		`"shares":[{"path":"desk","toEmail":"ada@example.com"},{"path":"desk/emea","toEmail":"pending@example.com"}]`,
		`"listings":[{"path":"desk/emea","subscriberCount":1}]`).ExpectAbsent("desktop")
	f.Do(preview+"desk/emea/.agents", "").Expect(200, localDirectories, `"agents":[]`)
	f.Do(preview+"desk/emea/.agents/local/memories", "").Expect(200, `["desk/emea/.agents/local/memories"]`)
	f.Do(preview+"missing", "").Expect(200, emptyPreview)
	f.Do(preview+"../desk", "").Expect(400)
	f.NewMember("team", "viewer@example.com", account.Viewer).Do(preview+"desk", "").Expect(403)
	ada.Do(preview+"desk", "").Expect(404)
}
