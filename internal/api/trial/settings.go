package trial

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent/definition"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// defaultContextTurns applies only to agents that this API creates.
const defaultContextTurns = 5

// Settings is this API's representation of an agent. In a request, an omitted field is unchanged.
type Settings struct {
	Name                 *string          `json:"name,omitempty" maxLength:"200" doc:"Required to create an agent."`
	Description          *string          `json:"description,omitempty"`
	Enabled              *bool            `json:"enabled,omitempty" doc:"Only a saved agent can be disabled."`
	LLM                  *string          `json:"llm,omitempty" doc:"A provider: google, openai or anthropic."`
	ModelConfig          map[string]any   `json:"model_config,omitzero" required:"false" doc:"The model's name, as model, and its options."`
	SystemPromptTemplate *string          `json:"system_prompt_template,omitempty"`
	HumanPromptTemplate  nullableString   `json:"human_prompt_template" required:"false"`
	ToolsConfigPlain     []string         `json:"tools_config_plain,omitzero" required:"false" doc:"Slugs from the tool catalog."`
	ToolsConfig          []toolSetting    `json:"tools_config,omitzero" required:"false" doc:"Another spelling of tools_config_plain."`
	MCPConfigPlain       []mcpSetting     `json:"mcp_config_plain,omitzero" required:"false" maxItems:"100"`
	MCPConfig            []mcpSetting     `json:"mcp_config,omitzero" required:"false" maxItems:"100" doc:"Another spelling of mcp_config_plain."`
	UseVector            *bool            `json:"use_vector,omitempty"`
	VectorConfig         *vectorSetting   `json:"vector_config,omitempty"`
	OperationMode        *definition.Mode `json:"operation_mode,omitempty"`
	Language             *string          `json:"language,omitempty" maxLength:"64"`
	MaxContextTurns      *int             `json:"max_context_turns,omitempty"`
	FileTools            *bool            `json:"file_tools,omitempty" doc:"Whether a saved agent can read and change its own folder."`
	DocumentsRemove      []string         `json:"documents_remove,omitempty" doc:"In an edit, the paths of documents to remove."`
}

type toolSetting struct {
	Name string `json:"name"`
}

type mcpSetting struct {
	Type    string `json:"type" doc:"Only http is supported."`
	Name    string `json:"name" minLength:"1" maxLength:"200"`
	URL     string `json:"url" required:"false" doc:"Required."`
	APIKey  string `json:"api_key,omitempty" maxLength:"16384" doc:"Reads as ***, and sending that back keeps the key."`
	Timeout int    `json:"timeout,omitempty" doc:"Seconds; 30 by default."`
	Approve string `json:"approve,omitempty" doc:"Which calls need approval: destructive (the default), always or never."`
}

type vectorSetting struct {
	RAGMode          string `json:"rag_mode,omitempty"`
	FAISSPersistPath string `json:"faiss_persist_path,omitempty" doc:"Where the index is stored. Ignored in a request."`
}

// nullableString is a string for which null means empty, while omission means no change.
type nullableString struct {
	isSet bool
	text  string
}

func (c *nullableString) UnmarshalJSON(data []byte) error {
	c.isSet = true
	return json.Unmarshal(data, &c.text)
}

func (c nullableString) MarshalJSON() ([]byte, error) {
	if c.text == "" {
		return []byte("null"), nil
	}
	return json.Marshal(c.text, jsonopt.Stable)
}

func (nullableString) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true}
}

// applyCreateDefaults validates the settings of a new agent and fills in their defaults.
func (s *Settings) applyCreateDefaults() error {
	if s.Name == nil {
		return errNoName
	}
	s.UseVector = cmp.Or(s.UseVector, new(false))
	s.FileTools = cmp.Or(s.FileTools, new(false))
	s.MaxContextTurns = cmp.Or(s.MaxContextTurns, new(defaultContextTurns))
	return nil
}

var errNoName = apperr.Invalid.New("Field 'name' is required.")

// toEdit converts the fields that are set to an edit of the agent directory.
func (s Settings) toEdit() (draft.Edit, error) {
	e := draft.Edit{Enabled: s.Enabled, Prompt: s.SystemPromptTemplate, Remove: s.DocumentsRemove}
	if s.Name != nil {
		if e.Name = new(strings.TrimSpace(*s.Name)); *e.Name == "" {
			return e, errNoName
		}
	}
	if err := s.mergeAliases(); err != nil {
		return e, err
	}
	if s.MCPConfigPlain != nil {
		e.Keys = map[string]string{}
	}
	for i, server := range s.MCPConfigPlain {
		if server.Type != "http" {
			return e, apperr.Invalid.New("MCP server %q has type %q, but only \"http\" is supported.", server.Name, server.Type)
		}
		if server.URL == "" {
			return e, apperr.Invalid.New("Field 'mcp_config_plain[%d].url' is required.", i)
		}
		if _, isDuplicate := e.Keys[server.Name]; isDuplicate {
			return e, apperr.Invalid.New("Two MCP servers are named %q.", server.Name)
		}
		e.Keys[server.Name] = strings.TrimSpace(server.APIKey)
	}
	s.Name, s.Enabled, s.SystemPromptTemplate, s.DocumentsRemove = nil, nil, nil, nil
	if !reflect.ValueOf(s).IsZero() { // the remaining fields belong in agent.json
		e.Config = s.applyToConfig
	}
	return e, nil
}

// mergeAliases moves tools_config and mcp_config into their _plain equivalents.
func (s *Settings) mergeAliases() (err error) {
	var tools []string
	if s.ToolsConfig != nil {
		tools = []string{}
	}
	for _, t := range s.ToolsConfig {
		tools = append(tools, t.Name)
	}
	if s.ToolsConfigPlain, err = resolveAlias("tools_config", s.ToolsConfigPlain, tools); err != nil {
		return err
	}
	s.MCPConfigPlain, err = resolveAlias("mcp_config", s.MCPConfigPlain, s.MCPConfig)
	return err
}

func resolveAlias[T comparable](field string, plain, alias []T) ([]T, error) {
	if plain == nil {
		return alias, nil
	}
	if alias != nil && !slices.Equal(plain, alias) {
		return nil, apperr.Invalid.New("Fields '%[1]s' and '%[1]s_plain' disagree. Send only one of them.", field)
	}
	return plain, nil
}

func (s Settings) applyToConfig(c *definition.Config) error {
	setIfPresent(&c.Description, s.Description)
	setIfPresent(&c.OperationMode, s.OperationMode)
	setIfPresent(&c.Language, s.Language)
	c.MaxContextTurns = cmp.Or(s.MaxContextTurns, c.MaxContextTurns)
	c.FileTools = cmp.Or(s.FileTools, c.FileTools)
	if s.HumanPromptTemplate.isSet {
		c.UserTemplate = s.HumanPromptTemplate.text
	}
	if s.ToolsConfigPlain != nil {
		c.Tools = s.ToolsConfigPlain
	}
	if s.UseVector != nil {
		if c.Knowledge.Search = nil; !*s.UseVector {
			c.Knowledge.Search = s.UseVector
		}
	}
	if s.VectorConfig != nil {
		c.Knowledge.Mode = s.VectorConfig.RAGMode
	}
	if s.MCPConfigPlain != nil {
		previous := c.MCPServers
		c.MCPServers = map[string]definition.MCPServer{}
		for name, server := range previous {
			if server.IsStdio() { // this API neither lists nor changes stdio servers
				c.MCPServers[name] = server
			}
		}
		for _, m := range s.MCPConfigPlain {
			if previous[m.Name].IsStdio() {
				return apperr.Invalid.New("MCP server %q is a stdio server in agent.json, which this API cannot change.", m.Name)
			}
			server := previous[m.Name] // keeps the keys that this API has no field for
			server.URL, server.Timeout, server.Approve = m.URL, m.Timeout, m.Approve
			if server.Origin() != previous[m.Name].Origin() {
				server.ApprovedTools, server.Headers = nil, nil // they were meant for another server
			}
			c.MCPServers[m.Name] = server
		}
	}
	if err := s.applyModel(c); err != nil {
		return err
	}
	if invalid := c.Validate(); invalid != nil {
		return apperr.Invalid.New("Field '%s' %s.", s.getFieldName(slices.Collect(invalid.Key.Tokens())), invalid.Reason)
	}
	return nil
}

func setIfPresent[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// forbiddenOptionPattern matches options that must never be written to an agent directory, which may be shared or committed
// to git.
var forbiddenOptionPattern = regexp.MustCompile(`(?i)^(api_?(key|base)|base_?url|secret|password|(access_?|auth_?)?token|(extra_?)?headers)$`)

func (s Settings) applyModel(c *definition.Config) error {
	provider, name, _ := strings.Cut(c.Model, "/")
	if s.LLM != nil && provider != "" && provider != *s.LLM {
		name = "" // the model name belonged to the previous provider
	}
	setIfPresent(&provider, s.LLM)
	if s.ModelConfig != nil {
		modelName, ok := s.ModelConfig["model"].(string)
		if !ok && s.ModelConfig["model"] != nil {
			return apperr.Invalid.New("Field 'model_config.model' must be a string.")
		}
		name, c.ModelOptions = modelName, maps.Clone(s.ModelConfig)
		delete(c.ModelOptions, "model")
	}
	for option := range s.ModelConfig {
		if forbiddenOptionPattern.MatchString(option) {
			return apperr.Invalid.New("Field 'model_config.%s' is not allowed: only the server's operator sets a provider's key and URL.", option)
		}
	}
	c.Model = strings.TrimSuffix(provider+"/"+name, "/")
	return nil
}

// getFieldName returns this API's name for a key of agent.json.
func (s Settings) getFieldName(key []string) string {
	if key[0] == "mcpServers" {
		i := slices.IndexFunc(s.MCPConfigPlain, func(m mcpSetting) bool { return m.Name == key[1] })
		return fmt.Sprintf("mcp_config_plain[%d].%s", i, key[2])
	}
	return map[string]string{
		"operationMode": "operation_mode", "knowledge": "vector_config.rag_mode", "maxContextTurns": "max_context_turns",
	}[key[0]]
}

// newSettings is the inverse of applyToConfig. keys has an entry for each MCP server that has a key.
func newSettings(def definition.Definition, keys map[string]string) Settings {
	c := def.Config
	provider, name, _ := strings.Cut(c.Model, "/")
	s := Settings{
		Description: &c.Description, LLM: &provider, ModelConfig: map[string]any{},
		SystemPromptTemplate: &def.Prompt, HumanPromptTemplate: nullableString{text: c.UserTemplate},
		ToolsConfigPlain: append([]string{}, c.Tools...), ToolsConfig: []toolSetting{}, MCPConfigPlain: []mcpSetting{},
		UseVector:     new(c.Knowledge.IsSearchable()),
		VectorConfig:  &vectorSetting{RAGMode: cmp.Or(c.Knowledge.Mode, definition.KnowledgeVector)},
		OperationMode: new(cmp.Or(c.OperationMode, definition.ModeAdaptive)), Language: new(cmp.Or(c.Language, "en")),
		MaxContextTurns: c.MaxContextTurns, FileTools: new(c.HasFileTools()),
	}
	maps.Copy(s.ModelConfig, c.ModelOptions)
	if name != "" {
		s.ModelConfig["model"] = name
	}
	for _, slug := range c.Tools {
		s.ToolsConfig = append(s.ToolsConfig, toolSetting{slug})
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		server := c.MCPServers[name]
		if server.IsStdio() {
			continue
		}
		m := mcpSetting{Type: "http", Name: name, URL: server.URL, Timeout: server.Timeout, Approve: server.Approve}
		if keys[name] != "" {
			m.APIKey = draft.KeepKey
		}
		s.MCPConfigPlain = append(s.MCPConfigPlain, m)
	}
	s.MCPConfig = s.MCPConfigPlain
	return s
}
