package marketplace

import (
	"errors"
	"slices"
	"testing"

	"roost/internal/agent/definition"
)

func TestListingState(t *testing.T) {
	for name, test := range map[string]struct {
		listing      Listing
		expected     error
		expectedCode Code
	}{
		"available":                       {Listing{AgentSlug: "desk"}, nil, ""},
		"unregistered":                    {Listing{}, errNoAgent, Unavailable},
		"suspended and unregistered":      {Listing{Suspended: true}, errSuspended, Unavailable},
		"quarantine overrides suspension": {Listing{AgentSlug: "desk", Suspended: true, Quarantined: true}, errQuarantined, Unavailable},
		"removal overrides quarantine":    {Listing{AgentSlug: "desk", Quarantined: true, Removed: true}, errRemoved, Removed},
	} {
		if err := test.listing.checkInstallable(); !errors.Is(err, test.expected) || GetErrorCode(err) != test.expectedCode {
			t.Errorf("%s: got %v (%q), expected %v (%q)", name, err, GetErrorCode(err), test.expected, test.expectedCode)
		}
	}
}

func TestReservedTitles(t *testing.T) {
	for title, expected := range map[string]bool{
		"Code Reviewer":      true,
		"code-reviewer":      true,
		"CODEREVIEWER":       true,
		" Códe_Reviewer! ":   true,
		"C.o.d.e Re viewer":  true,
		"Code\u200bReviewer": true,
		"Ｃｏｄｅ Ｒｅｖｉｅｗｅｒ":      true,
		"Code Reviewer Pro":  false,
		"Code":               false,
		"助手":                 false,
		"":                   false,
	} {
		if actual := IsReservedName(title); actual != expected {
			t.Errorf("IsReservedName(%q) is %t, expected %t", title, actual, expected)
		}
	}
}

func TestCatalogRanking(t *testing.T) {
	// Search passes the listings in order of install count. These are official, so they need no directory.
	listings := []Listing{
		{ID: "ledger", Title: "Ledger", Summary: "Files each invoice.", config: definition.Config{Tags: []string{"Finance"}}},
		{ID: "mailer", Title: "Mailer", Summary: "Sends each invoice.", config: definition.Config{Tags: []string{"email"}}},
		{ID: "checker", Title: "Invoice Checker", config: definition.Config{Tags: []string{"finance"}, Description: "Finds duplicates."}},
	}
	for index := range listings {
		listings[index].Official = true
	}
	service := New(Config{})
	for name, test := range map[string]struct {
		query    Query
		expected []string
	}{
		"blank text keeps the order":             {Query{Text: " "}, []string{"ledger", "mailer", "checker"}},
		"title match first, ties keep the order": {Query{Text: "invoice"}, []string{"checker", "ledger", "mailer"}},
		"more matching words rank higher":        {Query{Text: "sends each"}, []string{"mailer", "ledger"}},
		"title prefix":                           {Query{Text: " MAI"}, []string{"mailer"}},
		"description":                            {Query{Text: "duplicates"}, []string{"checker"}},
		"tag in any case":                        {Query{Tag: "FINANCE"}, []string{"ledger", "checker"}},
		"tag and text":                           {Query{Tag: "email", Text: "invoice"}, []string{"mailer"}},
		"no match":                               {Query{Text: "zebra"}, nil},
	} {
		var actual []string
		for _, listing := range service.filterAndRank(t.Context(), test.query, listings) {
			actual = append(actual, listing.ID)
		}
		if !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
