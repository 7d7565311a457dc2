package marketplace

import (
	"slices"
	"strings"
	"sync"

	"roost/agents"
	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/knowledge/search"
	"roost/internal/workspace/replica"
)

// officialPrefix and a directory name form an official listing's ID, which is the same on every server.
const officialPrefix = "official-"

// officialAgent is an embedded agent with its listing and search indexes.
type officialAgent struct {
	Listing
	apps        []agent.AppSpec
	names       []string        // its normalized title and directory name
	topic, text *search.Segment // topic indexes its title, tags and category; text adds its descriptions
}

// listOfficials reads the official agents on its first call.
var listOfficials = sync.OnceValue(readOfficials)

func readOfficials() (officials []officialAgent) {
	for _, o := range agents.All() {
		b, _ := definition.Load(o.FS) // the tests of package agents validate every directory
		l := Listing{
			ID: officialPrefix + o.Name, Official: true, Title: o.Title, Summary: o.Summary,
			AgentName: o.Title, AgentSlug: o.Name, Icon: o.Icon,
			origin: replica.BuiltinOrigin(o.Name), directory: o.FS, config: b.Config,
		}
		categoryKeywords := keywordsByCategory[l.Tags()[0]]
		topic, text := o.Title+"\n"+strings.Join(l.Tags(), ", ")+"\n"+categoryKeywords, l.getSearchText()+"\n"+categoryKeywords
		for _, skill := range b.Skills {
			text += "\n" + skill.Description
		}
		officials = append(officials, officialAgent{l, o.Apps, []string{normalizeName(o.Title), normalizeName(o.Name)}, indexText(topic), indexText(text)})
	}
	return officials
}

// FindBuiltin implements replica.Config.LookupBuiltin.
func FindBuiltin(name string) (replica.Builtin, bool) {
	o, found := findOfficialByID(officialPrefix + name)
	return replica.Builtin{
		FS: o.directory, Agents: []agent.Declaration{{Slug: o.AgentSlug, Name: o.AgentName, Icon: o.Icon, Apps: o.apps}},
	}, found
}

func findOfficialByID(id string) (officialAgent, bool) {
	return findOfficial(func(o officialAgent) bool { return o.ID == id })
}

// findOfficialByName matches a title or directory name, ignoring case, accents, spaces and punctuation.
func findOfficialByName(name string) (officialAgent, bool) {
	name = normalizeName(name)
	return findOfficial(func(o officialAgent) bool { return slices.Contains(o.names, name) })
}

func normalizeName(name string) string {
	return strings.ReplaceAll(account.GenerateSlug(name, "unnamed", 1), "-", "")
}

// IsReservedName reports whether name matches an official agent's. It implements replica.Config.IsReservedName.
func IsReservedName(name string) bool {
	_, found := findOfficialByName(name)
	return found
}

func findOfficial(match func(officialAgent) bool) (officialAgent, bool) {
	if i := slices.IndexFunc(listOfficials(), match); i >= 0 {
		return listOfficials()[i], true
	}
	return officialAgent{}, false
}
