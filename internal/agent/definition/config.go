package definition

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
)

// Config is agent.json. Every key is optional, and keys that Roost doesn't know survive an edit.
type Config struct {
	Description           string               `json:"description,omitempty" jsonschema:"What the agent is for."`
	Tags                  []string             `json:"tags,omitempty" jsonschema:"Words to find the agent by."`
	SuggestedFirstMessage string               `json:"suggestedFirstMessage,omitempty" jsonschema:"What an empty chat opens with."`
	Model                 string               `json:"model,omitempty" jsonschema:"provider/name, provider, or /name."`
	ModelOptions          map[string]any       `json:"modelOptions,omitempty" jsonschema:"Options such as temperature."`
	Tools                 []string             `json:"tools,omitempty" jsonschema:"Slugs from the tool catalog."`
	FileTools             *bool                `json:"fileTools,omitzero" jsonschema:"False withholds the file tools."`
	Shell                 Shell                `json:"shell,omitzero" jsonschema:"For the shell tool."`
	WebFetch              WebFetch             `json:"webFetch,omitzero" jsonschema:"For the web_fetch tool."`
	MCPServers            map[string]MCPServer `json:"mcpServers,omitempty" jsonschema:"By name. Keys are set in the API."`
	Knowledge             Knowledge            `json:"knowledge,omitzero" jsonschema:"How the documents are used."`
	Memory                string               `json:"memory,omitempty" jsonschema:"Whom a chat is remembered for."`
	Trainable             *bool                `json:"trainable,omitzero" jsonschema:"False turns training off."`
	Onboarding            *Onboarding          `json:"onboarding,omitzero" jsonschema:"The set-up that comes before use."`
	OperationMode         Mode                 `json:"operationMode,omitempty" jsonschema:"How tools are used."`
	Language              string               `json:"language,omitempty" jsonschema:"The language to answer in."`
	UserTemplate          string               `json:"userTemplate,omitempty" jsonschema:"Wraps each message."`
	MaxContextTurns       *int                 `json:"maxContextTurns,omitzero" jsonschema:"Earlier exchanges given; all if unset."`
	Unknown               jsontext.Value       `json:",embed"`
}

// HasFileTools reports whether the agent is offered the tools that read and change its files.
func (c Config) HasFileTools() bool { return c.FileTools == nil || *c.FileTools }

// IsTrainable reports the configured value. The default agent is trainable regardless.
func (c Config) IsTrainable() bool { return c.Trainable == nil || *c.Trainable }

// The memory scopes of a conversation. The default is MemoryPersonal.
const (
	MemoryPersonal = "personal"
	MemoryShared   = "shared"
	MemoryOff      = "off"
)

// Onboarding is the setup that a workspace must complete before it may use the agent.
type Onboarding struct {
	Kind               string         `json:"kind"`
	App                string         `json:"app,omitempty" jsonschema:"For the kind app: its path in the agent's folder."`
	HideAfterOnboarded *bool          `json:"hideAfterOnboarded,omitzero" jsonschema:"False keeps the app listed afterwards."`
	Unknown            jsontext.Value `json:",embed"`
}

// The kinds of onboarding.
const (
	OnboardingChat = "chat"
	OnboardingApp  = "app"
)

// Shell configures the shell tool.
type Shell struct {
	Hosts   []string       `json:"hosts,omitempty" jsonschema:"What they may reach: example.com, *.example.com, either with a port, or *."`
	Unknown jsontext.Value `json:",embed"`
}

// WebFetch configures the web_fetch tool.
type WebFetch struct {
	Hosts   []string       `json:"hosts,omitempty" jsonschema:"Hosts fetched without approval: example.com, *.example.com, either with a port, or *."`
	Unknown jsontext.Value `json:",embed"`
}

// checkHosts returns the first invalid host pattern in hosts, the array at key.
func checkHosts(key jsontext.Pointer, hosts []string) *InvalidValue {
	for i, host := range hosts {
		name := strings.TrimPrefix(host, "*.")
		if u, err := url.Parse("//" + name); host != "*" && (err != nil || u.Host != name || u.Hostname() == "" || strings.ContainsAny(name, "*,")) {
			return &InvalidValue{key.AppendToken(fmt.Sprint(i)), "must be a host such as example.com, *.example.com:443 or *"}
		}
	}
	return nil
}

// Knowledge configures document retrieval.
type Knowledge struct {
	Mode    string         `json:"mode,omitempty"`
	Search  *bool          `json:"search,omitzero" jsonschema:"False retrieves nothing; the model can still read."`
	Unknown jsontext.Value `json:",embed"`
}

// The ways to index documents.
const (
	KnowledgeVector    = "vector"
	KnowledgePageIndex = "pageindex"
)

// IsSearchable reports whether passages are retrieved. Either way the model can read the documents.
func (k Knowledge) IsSearchable() bool { return k.Search == nil || *k.Search }

// Mode selects how an agent uses its tools.
type Mode string

// The modes.
const (
	ModeAdaptive       Mode = "adaptive"
	ModeAgentic        Mode = "agentic"
	ModeConversational Mode = "conversational"
	ModeToolOnly       Mode = "tool_only"
)

// The values that Validate allows and GenerateSchema publishes.
var (
	modes           = []Mode{ModeAdaptive, ModeAgentic, ModeConversational, ModeToolOnly}
	knowledgeModes  = []string{KnowledgeVector, KnowledgePageIndex}
	memoryModes     = []string{MemoryPersonal, MemoryShared, MemoryOff}
	onboardingKinds = []string{OnboardingChat, OnboardingApp}
	approvalModes   = []string{"destructive", "always", "never"}
)

// Encode returns the file's content.
func (c Config) Encode() ([]byte, error) {
	data, err := json.Marshal(c, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// ParseConfig reads agent.json. Its error is a *Problem.
func ParseConfig(data []byte) (Config, error) {
	var c Config
	if len(bytes.TrimSpace(data)) == 0 {
		return c, nil
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, newJSONDiagnostic(ConfigFile, data, err)
	}
	if invalid := c.Validate(); invalid != nil {
		return c, newDiagnostic(ConfigFile, getLineNumber(data, findKeyOffset(data, invalid.Key)), fmt.Sprintf("%q %s", formatDottedKey(invalid.Key), invalid.Reason))
	}
	return c, nil
}

// InvalidValue describes a value that has the right type but fails validation.
type InvalidValue struct {
	Key    jsontext.Pointer
	Reason string // completes a sentence that starts with the key's name
}

// Validate returns the first invalid value, or nil.
func (c Config) Validate() *InvalidValue {
	invalid := cmp.Or(
		checkEnum("/operationMode", c.OperationMode, modes),
		checkEnum("/knowledge/mode", c.Knowledge.Mode, knowledgeModes),
		checkEnum("/memory", c.Memory, memoryModes),
		c.Onboarding.validateOnboarding(),
		checkHosts("/shell/hosts", c.Shell.Hosts),
		checkHosts("/webFetch/hosts", c.WebFetch.Hosts),
	)
	if c.MaxContextTurns != nil && *c.MaxContextTurns < 0 {
		invalid = cmp.Or(invalid, &InvalidValue{"/maxContextTurns", "must not be negative"})
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		invalid = cmp.Or(invalid, c.MCPServers[name].validateServer(jsontext.Pointer("/mcpServers").AppendToken(name)))
	}
	return invalid
}

func (o *Onboarding) validateOnboarding() *InvalidValue {
	switch {
	case o == nil:
		return nil
	case o.Kind == "":
		return &InvalidValue{"/onboarding/kind", fmt.Sprintf("must be one of %q", onboardingKinds)}
	case o.Kind == OnboardingApp && (o.App == "" || !fs.ValidPath(path.Clean(o.App))):
		return &InvalidValue{"/onboarding/app", "must be a path inside the agent's folder"}
	}
	return checkEnum("/onboarding/kind", o.Kind, onboardingKinds)
}

func checkEnum[S ~string](key jsontext.Pointer, value S, allowed []S) *InvalidValue {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return &InvalidValue{key, fmt.Sprintf("must be one of %q, not %q", allowed, value)}
}

// NewConfigDiagnostic returns a diagnostic with message at the line of key, such as "/tools/0", in the file that sets it.
func (b Definition) NewConfigDiagnostic(key jsontext.Pointer, message string) Problem {
	file, text := ConfigFile, b.configText
	if b.UsesMCPFile && jsontext.Pointer("/mcpServers").Contains(key) {
		file, text = MCPFile, b.mcpFileText
	}
	return *newDiagnostic(file, getLineNumber(text, findKeyOffset(text, key)), message)
}

func newJSONDiagnostic(file string, data []byte, err error) *Problem {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return newDiagnostic(file, getLineNumber(data, syntax.ByteOffset), fmt.Sprintf("not valid JSON: %v", syntax.Err))
	}
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok && semanticErr.GoType != nil {
		subject := "the file"
		if semanticErr.JSONPointer != "" {
			subject = fmt.Sprintf("%q", formatDottedKey(semanticErr.JSONPointer))
		}
		return newDiagnostic(file, getLineNumber(data, semanticErr.ByteOffset), subject+" must be "+describeJSONType(semanticErr.GoType))
	}
	return newDiagnostic(file, 1, err.Error())
}

func describeJSONType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}

func formatDottedKey(key jsontext.Pointer) string {
	return strings.Join(slices.Collect(key.Tokens()), ".")
}

// findKeyOffset returns the offset of key in the valid JSON data, or that of its nearest existing ancestor.
func findKeyOffset(data []byte, key jsontext.Pointer) (offset int64) {
	dec := jsontext.NewDecoder(bytes.NewReader(data))
	for best := jsontext.Pointer(""); best != key; {
		if _, err := dec.ReadToken(); err != nil {
			break
		}
		if pointer := dec.StackPointer(); pointer.Contains(key) && len(pointer) > len(best) {
			best, offset = pointer, dec.InputOffset()
		}
	}
	return offset
}

func getLineNumber(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
}
