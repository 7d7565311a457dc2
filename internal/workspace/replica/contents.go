package replica

const maxListedFiles = 500

// Contents is the user-facing summary of a Preview. It is also an API response type.
type Contents struct {
	ETag        string           `json:"etag"`
	Agents      []ContainedAgent `json:"agents"`
	Files       []ContainedFile  `json:"files" doc:"The first 500, by path."`
	FileCount   int              `json:"fileCount"`
	Bytes       int64            `json:"bytes"`
	Permissions Permissions      `json:"powers"`
	Keys        []Key            `json:"keys" doc:"The MCP servers for which a recipient needs a key of their own."`
}

// ContainedAgent is an agent that an install would include.
type ContainedAgent struct {
	Path        string   `json:"path" doc:"From the folder, which is a dot."`
	Slug        string   `json:"slug"`
	Name        string   `json:"name,omitempty"`
	Description string   `json:"description,omitempty"`
	Onboarding  string   `json:"onboarding,omitempty" enum:"chat,app"`
	Apps        []string `json:"apps" doc:"Their paths."`
}

// ContainedFile is a file that an install would include.
type ContainedFile struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Summarize returns the Contents of p, with at most maxListedFiles files.
func (p Preview) Summarize() Contents {
	c := Contents{ETag: p.ETag, FileCount: len(p.Files), Permissions: p.Permissions, Keys: p.Keys}
	for i, f := range p.Files {
		if c.Bytes += f.Size; i < maxListedFiles {
			c.Files = append(c.Files, ContainedFile{f.Path, f.Size})
		}
	}
	for _, d := range p.Agents {
		config := p.Configs[d.Key]
		a := ContainedAgent{Path: d.Path, Slug: d.Slug, Name: d.Name, Description: config.Description}
		if config.Onboarding != nil {
			a.Onboarding = config.Onboarding.Kind
		}
		for _, app := range d.Apps {
			a.Apps = append(a.Apps, app.Path)
		}
		c.Agents = append(c.Agents, a)
	}
	return c
}
