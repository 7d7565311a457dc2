package server

import (
	"fmt"
	"reflect"
	"time"
)

// Settings is the operator's configuration. The tags define each field's flag, environment variable and default.
type Settings struct {
	Data           string        `env:"ROOST_DATA" placeholder:"DIR" help:"Data directory (default: roost in your user data directory)."`
	Listen         string        `env:"ROOST_LISTEN" default:"127.0.0.1:8787" help:"Address to listen on."`
	PublicURL      string        `env:"ROOST_PUBLIC_URL" help:"The external URL, if it differs from the listen address."`
	HostAliases    []string      `env:"ROOST_HOST_ALIASES" help:"Other host names that requests may use, such as host.docker.internal."`
	AllowedOrigins []string      `env:"ROOST_ALLOWED_ORIGINS" help:"Other origins that may send requests with credentials."`
	TrustedProxies []string      `env:"ROOST_TRUSTED_PROXIES" help:"Addresses or CIDR ranges whose X-Forwarded-For is trusted."`
	AllowHosts     []string      `env:"ROOST_ALLOW_HOSTS" help:"host:port or CIDR exceptions to the outbound guard."`
	AdminEmail     string        `env:"ROOST_ADMIN_EMAIL" help:"Create this administrator if there is no user."`
	AdminPassword  string        `env:"ROOST_ADMIN_PASSWORD" help:"That administrator's password."`
	Recover        string        `env:"ROOST_RECOVER" placeholder:"EMAIL" help:"Print a one-time account recovery link for this administrator."`
	SignInTTL      time.Duration `env:"ROOST_SIGN_IN_TTL" default:"720h" help:"Lifetime of a sign-in."`
	DraftTTL       time.Duration `env:"ROOST_DRAFT_TTL" default:"24h" help:"Lifetime of a draft."`
	DrainNotice    time.Duration `env:"ROOST_DRAIN_NOTICE" default:"5s" help:"On PostgreSQL, how long a stopping server keeps serving while /readyz fails."`

	SignOn     SignOn          `embed:"" group:"Single sign-on"`
	Storage    Storage         `embed:"" group:"Storage"`
	Models     Models          `embed:"" group:"Models"`
	Documents  Documents       `embed:"" group:"Documents"`
	Memory     MemorySettings  `embed:"" group:"Memory"`
	Tools      ToolEndpoints   `embed:"" group:"Tools"`
	Commands   SandboxSettings `embed:"" group:"Sandbox"`
	Apps       Apps            `embed:"" group:"Apps"`
	Market     Marketplace     `embed:"" group:"Marketplace"`
	Operations Operations      `embed:"" group:"Logs, metrics and audit"`
	Limits     Limits          `embed:"" group:"Limits"`
	Rates      Rates           `embed:"" group:"Limits"`
}

// Storage configures the database, blob store, vault key and cache.
type Storage struct {
	DatabaseURL string `env:"ROOST_DATABASE_URL" help:"PostgreSQL, instead of SQLite."`
	BlobURL     string `env:"ROOST_BLOB_URL" help:"An S3 bucket, instead of a directory."`
	SecretKey   string `env:"ROOST_SECRET_KEY" help:"The vault key: 32 bytes in base64 (default: a generated file)."`
	Cache       string `env:"ROOST_CACHE" placeholder:"DIR" help:"Cache directory (default: roost in your user cache directory)."`
}

// Models has the fields of vendors.Config.
type Models struct {
	Model            string        `env:"ROOST_MODEL" placeholder:"PROVIDER/NAME" help:"The default model."`
	GeminiKey        string        `env:"ROOST_GEMINI_KEY,GEMINI_API_KEY" help:"Enables the provider google."`
	GeminiBaseURL    string        `env:"ROOST_GEMINI_BASE_URL,GOOGLE_GEMINI_BASE_URL" help:"Base URL of the provider google."`
	OpenAIKey        string        `name:"openai-key" env:"ROOST_OPENAI_KEY,OPENAI_API_KEY" help:"Enables the provider openai."`
	OpenAIBaseURL    string        `name:"openai-base-url" env:"ROOST_OPENAI_BASE_URL,OPENAI_BASE_URL" help:"Points openai at a compatible server."`
	AnthropicKey     string        `env:"ROOST_ANTHROPIC_KEY,ANTHROPIC_API_KEY" help:"Enables the provider anthropic."`
	AnthropicBaseURL string        `env:"ROOST_ANTHROPIC_BASE_URL,ANTHROPIC_BASE_URL" help:"Base URL of the provider anthropic."`
	OllamaKey        string        `env:"ROOST_OLLAMA_KEY,OLLAMA_API_KEY" help:"Key of the provider ollama, if its server needs one."`
	OllamaBaseURL    string        `env:"ROOST_OLLAMA_BASE_URL,OLLAMA_BASE_URL" help:"Enables the provider ollama."`
	ContextSize      uint          `env:"ROOST_CONTEXT_SIZE" placeholder:"TOKENS" help:"Context size of these providers' models (default: detected)."`
	Timeout          time.Duration `name:"model-timeout" env:"ROOST_MODEL_TIMEOUT" default:"5m" help:"Idle timeout of a model response."`
}

// Documents configures text extraction and embedding.
type Documents struct {
	Embedder        string `env:"ROOST_EMBEDDER" placeholder:"PROVIDER/NAME" help:"A provider's embedding model, or off (default: the built-in model)."`
	EmbedderDir     string `env:"ROOST_EMBEDDER_DIR" placeholder:"DIR" help:"A directory with the built-in model, which is then not downloaded."`
	EmbedderFloat32 bool   `name:"embedder-float32" env:"ROOST_EMBEDDER_FLOAT32" help:"Run the built-in model without 8-bit quantization."`
	HFEndpoint      string `env:"ROOST_HF_ENDPOINT,HF_ENDPOINT" help:"A mirror of Hugging Face for downloading the built-in model."`
	Tesseract       string `env:"ROOST_TESSERACT" help:"The OCR executable, or off (default: tesseract, if it is on PATH)."`
	OCRLanguages    string `env:"ROOST_OCR_LANGUAGES" default:"eng" help:"OCR languages, as tesseract codes, such as eng+deu."`
	LibreOffice     string `name:"libreoffice" env:"ROOST_LIBREOFFICE" help:"The executable that converts DOC, XLS, PPT and RTF, or off (default: soffice, if it is on PATH)."`
}

// MemorySettings configures when, and with which model, the observer extracts memories from chats.
type MemorySettings struct {
	MemoryModel  string        `env:"ROOST_MEMORY_MODEL" placeholder:"PROVIDER/NAME" help:"The model that observes chats, or off (default: each agent's own)."`
	ObserveAfter time.Duration `env:"ROOST_OBSERVE_AFTER" default:"1m" help:"Idle time of a chat before it is observed."`
}

// ToolEndpoints overrides the public URLs of the services that catalog tools call.
type ToolEndpoints struct {
	WeatherURL   string `env:"ROOST_WEATHER_URL" help:"Open-Meteo's forecast API."`
	GeocodingURL string `env:"ROOST_GEOCODING_URL" help:"Open-Meteo's geocoding API."`
	DDGoURL      string `name:"ddgo-url" env:"ROOST_DDGO_URL" help:"DuckDuckGo."`
	ZipcodeURL   string `env:"ROOST_ZIPCODE_URL" help:"Zippopotam."`
	WikipediaURL string `env:"ROOST_WIKIPEDIA_URL" help:"A MediaWiki site."`
	Contact      string `env:"ROOST_CONTACT" help:"An email address or URL for the tools' User-Agent."`
}

// SandboxSettings configures the isolation of shell tool and app commands.
type SandboxSettings struct {
	Unconfined       bool          `env:"ROOST_UNCONFINED" help:"Run commands without a sandbox. Only for a single trusted user."`
	SandboxPrograms  []string      `env:"ROOST_SANDBOX_PROGRAMS" placeholder:"DIR" help:"More directories of programs for commands, such as /opt/node."`
	SandboxMemory    int64         `env:"ROOST_SANDBOX_MEMORY" default:"2147483648" help:"Bytes of memory for one command."`
	SandboxProcesses int           `env:"ROOST_SANDBOX_PROCESSES" default:"512" help:"Processes and threads of one command."`
	SandboxFileBytes int64         `env:"ROOST_SANDBOX_FILE_BYTES" default:"1073741824" help:"Bytes in one file that a command writes."`
	SandboxTempBytes int64         `env:"ROOST_SANDBOX_TEMP_BYTES" default:"536870912" help:"Bytes in one command's /tmp."`
	MaxMCPProcesses  int           `name:"max-mcp-processes" env:"ROOST_MAX_MCP_PROCESSES" default:"32" help:"Stdio MCP servers that run at once."`
	ShellTimeout     time.Duration `env:"ROOST_SHELL_TIMEOUT" default:"2m" help:"Timeout of one shell tool call."`
}

// Apps configures the domain, timeouts and concurrency limit of agents' apps.
type Apps struct {
	AppsDomain        string        `env:"ROOST_APPS_DOMAIN" help:"The domain whose subdomains serve apps (default: localhost)."`
	AppInstallTimeout time.Duration `env:"ROOST_APP_INSTALL_TIMEOUT" default:"10m" help:"Timeout of an app's install command."`
	AppStartTimeout   time.Duration `env:"ROOST_APP_START_TIMEOUT" default:"1m" help:"Timeout for an app to start listening."`
	AppIdleTimeout    time.Duration `env:"ROOST_APP_IDLE_TIMEOUT" default:"15m" help:"Idle time after which an app is stopped."`
	MaxRunningApps    int           `env:"ROOST_MAX_RUNNING_APPS" default:"50" help:"Apps running at once on one server."`
}

// Limits holds the resource limits. The error for an exceeded limit names its setting.
type Limits struct {
	MaxUploadBytes     int64         `env:"ROOST_MAX_UPLOAD_BYTES,MAX_UPLOAD_BYTES" default:"52428800" help:"Bytes in one file."`
	MaxRequestBytes    int64         `env:"ROOST_MAX_REQUEST_BYTES" default:"2147483648" help:"Bytes in one upload request."`
	MaxJSONBytes       int64         `env:"ROOST_MAX_JSON_BYTES" default:"4194304" help:"Bytes in one JSON body."`
	MaxUnpackedBytes   int64         `env:"ROOST_MAX_UNPACKED_BYTES" default:"536870912" help:"Bytes in one document, unpacked."`
	MaxPages           int           `env:"ROOST_MAX_PAGES" default:"10000" help:"Pages of one document."`
	ParseTimeout       time.Duration `env:"ROOST_PARSE_TIMEOUT" default:"120s" help:"Time to parse one document."`
	ParseMemory        int64         `env:"ROOST_PARSE_MEMORY" default:"1073741824" help:"Bytes of memory to parse one document."`
	QueryTimeout       time.Duration `env:"ROOST_QUERY_TIMEOUT" default:"10s" help:"Time for one SQL query on tables."`
	QueryMemory        int64         `env:"ROOST_QUERY_MEMORY" default:"536870912" help:"Bytes of memory for one SQL query on tables."`
	IndexMemory        int64         `env:"ROOST_INDEX_MEMORY" default:"268435456" help:"Bytes of indexes kept in memory."`
	MaxDrafts          int           `env:"ROOST_MAX_DRAFTS" default:"100" help:"Live drafts of one user."`
	MaxAgents          int           `env:"ROOST_MAX_AGENTS" default:"10000" help:"Agents in one workspace."`
	MaxRevisionFiles   int           `env:"ROOST_MAX_REVISION_FILES" default:"20000" help:"Files in one revision, or one zip."`
	MaxRevisionBytes   int64         `env:"ROOST_MAX_REVISION_BYTES" default:"2147483648" help:"Bytes in one revision, or one zip unpacked."`
	MaxWorkspaceBytes  int64         `env:"ROOST_MAX_WORKSPACE_BYTES" default:"20000000000" help:"Bytes in the drive, history, drafts and session files of one workspace."`
	HistoryTokens      int           `env:"ROOST_HISTORY_TOKENS" default:"60000" help:"Tokens of session history before it is compacted."`
	MaxSteps           int           `env:"ROOST_MAX_STEPS" default:"50" help:"Model calls in one turn."`
	MaxToolResultBytes int           `env:"ROOST_MAX_TOOL_RESULT_BYTES" default:"100000" help:"Bytes of one tool result sent to the model."`
}

// checkPositive returns an error if any integer or duration in settings is zero or negative.
func checkPositive(settings reflect.Value) error {
	for field, value := range settings.Fields() {
		if value.Kind() == reflect.Struct {
			if err := checkPositive(value); err != nil {
				return err
			}
		} else if value.CanInt() && value.Int() <= 0 {
			return fmt.Errorf("%s must be greater than zero", field.Tag.Get("env"))
		}
	}
	return nil
}
